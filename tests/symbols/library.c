/* A library that spends its time in a function that only its full symbol table names. With OTHER it
 * is another library, whose functions lie at much the same addresses. */
#include <unistd.h>

#ifdef OTHER
#define hidden_work other_work
#endif

long library_run(long rounds);
void *library_helpers(void);
long library_jump(long value);

long library_counter;

__attribute__((noinline)) static long hidden_work(long rounds)
{
    volatile long sum = 0;
    for (long i = 0; i < rounds; i++)
        sum += i; /* the hot line */
    return sum;
}

long library_run(long rounds)
{
    library_counter += hidden_work(rounds);
    return library_counter;
}

/* One call through .plt, and one through .plt.got, since the function's address is taken too. */
void *library_helpers(void)
{
    return getpid() > getppid() ? (void *)getppid : NULL;
}

__attribute__((noinline)) static long jump_target(long value)
{
    return value * library_counter;
}

/* One jump, like the exported functions of many a vDSO. */
long library_jump(long value)
{
    return jump_target(value);
}
