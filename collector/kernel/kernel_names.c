#include "collector/kernel/kernel_names.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/elf/kernel_symbols.h"

#include <errno.h>
#include <pthread.h>

/* Reading takes the kernel about 0.1 s. The wait doubles each time that it does not help. */
#define SHORTEST_RELOAD_WAIT_NS (10 * NS_PER_SECOND)
/* The first samples should not wait, but a command may load a module as it starts. */
#define FIRST_RELOAD_WAIT_NS NS_PER_SECOND

struct kernel_names {
    pthread_mutex_t lock;
    struct kernel_symbols *symbols;
    uint64_t next_reload_ns;
    uint64_t reload_wait_ns;
};

struct kernel_names *kernel_names_new(void)
{
    struct kernel_names *names = memory_zeroed(1, sizeof(*names));
    pthread_mutex_init(&names->lock, NULL);
    return names;
}

void kernel_names_free(struct kernel_names *names)
{
    if (names)
        kernel_symbols_free(names->symbols);
    free(names);
}

static void reload(struct kernel_names *names)
{
    struct kernel_symbols *symbols = NULL;
    FILE *text = fopen("/proc/kallsyms", "re");
    if (text && kernel_symbols_parse(text, &symbols) == 0) {
        kernel_symbols_free(names->symbols);
        names->symbols = symbols;
    }
    if (text)
        fclose(text);
}

void kernel_names_read(struct kernel_names *names)
{
    pthread_mutex_lock(&names->lock);
    reload(names);
    names->next_reload_ns =
        clock_monotonic_ns() + (names->symbols ? FIRST_RELOAD_WAIT_NS : SHORTEST_RELOAD_WAIT_NS);
    pthread_mutex_unlock(&names->lock);
}

static bool look_up(const struct kernel_names *names, uint64_t address, struct kernel_name *name)
{
    const char *module = NULL;
    const char *function =
        names->symbols ? kernel_symbols_find(names->symbols, address, &module) : NULL;
    snprintf(name->function, sizeof(name->function), "%s", function ? function : "");
    snprintf(name->module, sizeof(name->module), "%s", module ? module : "");
    return function != NULL;
}

int kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_name *name)
{
    pthread_mutex_lock(&names->lock);
    bool found = look_up(names, address, name);
    if (!found && clock_monotonic_ns() >= names->next_reload_ns) {
        reload(names);
        found = look_up(names, address, name);
        names->reload_wait_ns = SHORTEST_RELOAD_WAIT_NS + (found ? 0 : 2 * names->reload_wait_ns);
        names->next_reload_ns = clock_monotonic_ns() + names->reload_wait_ns;
    }
    int result = found ? 0 : names->symbols ? -ENOENT : -EPERM;
    pthread_mutex_unlock(&names->lock);
    return result;
}
