#include "collector/kernel/kernel_names.h"

#include "collector/kernel/kernel_modules.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

/* Reading the symbols takes the kernel about 0.1 s. Unless a new module needs it, it is put off so
 * long, and twice as long each time that they stay hidden. */
#define SHORTEST_RELOAD_WAIT_NS (10 * NS_PER_SECOND)

enum { LARGEST_MODULE_LIST_BYTES = 16 << 20 };

struct kernel_names {
    struct kernel_jit *jit;
    pthread_mutex_t lock;
    /* Of the kernel itself. Empty while they are hidden. */
    struct buffer symbols;
    struct kernel_modules modules;
    uint64_t next_reload_ns;
    uint64_t reload_wait_ns;
    pthread_t reader;
    bool has_reader;
};

struct kernel_names *kernel_names_new(void)
{
    struct kernel_names *names = memory_zeroed(1, sizeof(*names));
    names->jit = kernel_jit_new();
    pthread_mutex_init(&names->lock, NULL);
    return names;
}

void kernel_names_free(struct kernel_names *names)
{
    if (!names)
        return;
    kernel_jit_free(names->jit);
    buffer_free(&names->symbols);
    kernel_modules_free(&names->modules);
    free(names);
}

struct kernel_jit *kernel_names_jit(struct kernel_names *names)
{
    return names->jit;
}

static void read_modules(struct kernel_names *names)
{
    struct buffer text = {0};
    uint64_t now_ns = clock_monotonic_ns();
    int result = file_read_at(AT_FDCWD, "/proc/modules", LARGEST_MODULE_LIST_BYTES, &text);
    /* A kernel without modules has no such file. */
    if (result == 0 || result == -ENOENT)
        kernel_modules_update(&names->modules, buffer_text(&text), now_ns);
    buffer_free(&text);
}

static void move_table(struct buffer *to, struct buffer *from)
{
    buffer_free(to);
    *to = *from;
    *from = (struct buffer){0};
}

static void take_module_symbols(struct kernel_module *module, struct kernel_symbols *symbols)
{
    module->has_sought_symbols = true;
    for (size_t i = 0; i < symbols->modules.count; i++) {
        if (strcmp(symbols->modules.items[i].module, module->name) == 0)
            move_table(&module->symbols, &symbols->modules.items[i].table);
    }
}

/* Gives symbols to the modules that are known by now. */
static void read_symbols(struct kernel_names *names)
{
    struct kernel_symbols symbols = {0};
    uint64_t now_ns = clock_monotonic_ns();
    FILE *text = fopen("/proc/kallsyms", "re");
    if (text && kernel_symbols_parse(text, &symbols) == 0) {
        move_table(&names->symbols, &symbols.table);
        if (kernel_jit_wants_listing(names->jit))
            kernel_jit_add_listing(names->jit, &symbols, now_ns);
    }
    for (size_t i = 0; i < names->modules.known.count; i++) {
        struct kernel_module *module = &names->modules.known.items[i];
        if (module->until_ns == names->modules.read_ns)
            take_module_symbols(module, &symbols);
    }
    if (text)
        fclose(text);
    kernel_symbols_free(&symbols);
    names->reload_wait_ns =
        SHORTEST_RELOAD_WAIT_NS + (names->symbols.count ? 0 : 2 * names->reload_wait_ns);
    names->next_reload_ns = clock_monotonic_ns() + names->reload_wait_ns;
}

static void *read_all(void *context)
{
    struct kernel_names *names = context;
    pthread_mutex_lock(&names->lock);
    read_modules(names);
    read_symbols(names);
    pthread_mutex_unlock(&names->lock);
    return NULL;
}

void kernel_names_read_ahead(struct kernel_names *names)
{
    if (names->symbols.count)
        return;
    names->has_reader = !thread_start(&names->reader, "asprof-names", read_all, names, NULL);
    if (!names->has_reader)
        read_all(names);
}

void kernel_names_wait(struct kernel_names *names)
{
    if (names->has_reader)
        pthread_join(names->reader, NULL);
    names->has_reader = false;
}

static bool copy_function(const struct buffer *symbols, uint64_t address, struct kernel_name *name)
{
    const char *function = kernel_symbols_find(symbols, address);
    if (function)
        snprintf(name->function, sizeof(name->function), "%s", function);
    return function != NULL;
}

static bool find_in_module(struct kernel_names *names, uint64_t address, uint64_t time_ns,
                           struct kernel_name *name)
{
    if (time_ns > names->modules.read_ns)
        read_modules(names);
    struct kernel_module *module = kernel_modules_find(&names->modules, address, time_ns);
    if (!module)
        return false;
    if (!module->has_sought_symbols && module->until_ns == names->modules.read_ns)
        read_symbols(names);
    if (!copy_function(&module->symbols, address, name))
        return false;
    snprintf(name->module, sizeof(name->module), "%s", module->name);
    name->holds_until_ns = module->until_ns;
    return true;
}

static int look_up(struct kernel_names *names, uint64_t address, uint64_t time_ns,
                   struct kernel_name *name)
{
    *name = (struct kernel_name){.holds_until_ns = UINT64_MAX};
    if (!names->symbols.count)
        return -EPERM;
    if (copy_function(&names->symbols, address, name))
        return 0;
    if (kernel_jit_find(names->jit, address, time_ns, name->function, sizeof(name->function),
                        &name->holds_until_ns)) {
        if (text_starts_with(name->function, "bpf_"))
            snprintf(name->module, sizeof(name->module), "bpf");
        return 0;
    }
    name->holds_until_ns = time_ns;
    return find_in_module(names, address, time_ns, name) ? 0 : -ENOENT;
}

int kernel_names_find(struct kernel_names *names, uint64_t address, uint64_t time_ns,
                      struct kernel_name *name)
{
    pthread_mutex_lock(&names->lock);
    int result = look_up(names, address, time_ns, name);
    if (result && (result == -EPERM || kernel_jit_wants_listing(names->jit)) &&
        clock_monotonic_ns() >= names->next_reload_ns) {
        read_symbols(names);
        result = look_up(names, address, time_ns, name);
    }
    pthread_mutex_unlock(&names->lock);
    return result;
}
