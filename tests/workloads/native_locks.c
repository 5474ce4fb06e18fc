/* For each line that it reads, waits in several ways, and says how long it did on each kind of
 * lock. Another thread holds the locks for 60, 20, 10 and 10 ms. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define APART static __attribute__((noipa))

enum { ROUNDS = 8, LOCK_COUNT = 4 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER,
                       condition_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t is_held;
static int is_signalled;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *hold(void *argument)
{
    static const int hold_ms[LOCK_COUNT] = {60, 20, 10, 10};
    int kind = *(int *)argument;
    kind < 2    ? pthread_mutex_lock(&mutex)
    : kind == 2 ? pthread_rwlock_wrlock(&rwlock)
                : pthread_rwlock_rdlock(&rwlock);
    sem_post(&is_held);
    usleep(1000 * hold_ms[kind]);
    kind < 2 ? pthread_mutex_unlock(&mutex) : pthread_rwlock_unlock(&rwlock);
    return NULL;
}

APART void wait_for_mutex(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

APART void wait_with_deadline(void)
{
    pthread_mutex_timedlock(&mutex, &(struct timespec){.tv_sec = time(NULL) + 600});
    pthread_mutex_unlock(&mutex);
}

APART void wait_to_read(void)
{
    pthread_rwlock_rdlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
}

APART void wait_to_write(void)
{
    pthread_rwlock_wrlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
}

/* The waiter then also has to wait for its mutex. */
static void *signal_slowly(void *argument)
{
    pthread_mutex_lock(&condition_mutex);
    is_signalled = 1;
    pthread_cond_signal(&condition);
    usleep(20000);
    pthread_mutex_unlock(&condition_mutex);
    usleep(10000);
    return argument;
}

APART void wait_for_no_lock(void)
{
    pthread_t thread;
    pthread_mutex_lock(&condition_mutex);
    is_signalled = 0;
    pthread_create(&thread, NULL, signal_slowly, NULL);
    while (!is_signalled)
        pthread_cond_wait(&condition, &condition_mutex);
    pthread_mutex_unlock(&condition_mutex);
    pthread_join(thread, NULL);
    usleep(10000);
}

int main(void)
{
    static void (*const waits[LOCK_COUNT])(void) = {wait_for_mutex, wait_with_deadline,
                                                    wait_to_read, wait_to_write};
    sem_init(&is_held, 0, 0);
    setvbuf(stdout, NULL, _IONBF, 0);
    puts("ready");
    while (getchar() == '\n') {
        long waited_ns[LOCK_COUNT] = {0};
        for (int round = 0; round < ROUNDS; round++) {
            for (int kind = 0; kind < LOCK_COUNT; kind++) {
                pthread_t holder;
                pthread_create(&holder, NULL, hold, &kind);
                sem_wait(&is_held);
                waited_ns[kind] -= now_ns();
                waits[kind]();
                waited_ns[kind] += now_ns();
                pthread_join(holder, NULL);
            }
            wait_for_no_lock();
        }
        printf("waited %ld %ld %ld %ld\n", waited_ns[0], waited_ns[1], waited_ns[2], waited_ns[3]);
    }
    return 0;
}
