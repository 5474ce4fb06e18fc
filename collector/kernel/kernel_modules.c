#include "collector/kernel/kernel_modules.h"

#include "symbolizer/base/units.h"

#include <stdio.h>
#include <string.h>

/* For samples that are still in a queue. */
#define KEPT_AFTER_UNLOAD_NS (60 * NS_PER_SECOND)

/* name size users dependents state 0xaddress (taints) */
static bool parse_line(const char *line, size_t length, struct kernel_module *module)
{
    const char *name_end = memchr(line, ' ', length);
    const char *address = memmem(line, length, " 0x", 3);
    if (!address)
        return false;
    *module = (struct kernel_module){.start = strtoull(address, NULL, 16),
                                     .size = strtoull(name_end, NULL, 10)};
    snprintf(module->name, sizeof(module->name), "%.*s", (int)(name_end - line), line);
    return module->start != 0;
}

/* Among those of the previous reading. */
static struct kernel_module *find_same(const struct kernel_modules *modules,
                                       const struct kernel_module *listed)
{
    for (size_t i = 0; i < modules->known.count; i++) {
        struct kernel_module *known = &modules->known.items[i];
        if (known->start == listed->start && known->size == listed->size &&
            known->until_ns >= modules->read_ns && strcmp(known->name, listed->name) == 0)
            return known;
    }
    return NULL;
}

/* Nothing tells when between the two readings a module took the place of one that is gone. */
static void doubt_successors(struct kernel_modules *modules, const struct kernel_module *gone,
                             size_t first_new, uint64_t now_ns)
{
    for (size_t i = first_new; i < modules->known.count; i++) {
        struct kernel_module *added = &modules->known.items[i];
        if (added->start < gone->start + gone->size && gone->start < added->start + added->size)
            added->from_ns = now_ns;
    }
}

void kernel_modules_update(struct kernel_modules *modules, const char *text, uint64_t now_ns)
{
    size_t first_new = modules->known.count;
    for (const char *end; *text; text = end + (*end == '\n')) {
        end = strchrnul(text, '\n');
        struct kernel_module listed;
        if (!parse_line(text, (size_t)(end - text), &listed))
            continue;
        struct kernel_module *same = find_same(modules, &listed);
        listed.from_ns = modules->read_ns;
        listed.until_ns = now_ns;
        if (same)
            same->until_ns = now_ns;
        else
            vector_push(&modules->known, listed);
    }
    size_t kept = 0;
    for (size_t i = 0; i < modules->known.count; i++) {
        struct kernel_module *known = &modules->known.items[i];
        if (known->until_ns == modules->read_ns)
            doubt_successors(modules, known, first_new, now_ns);
        if (known->until_ns + KEPT_AFTER_UNLOAD_NS < modules->read_ns)
            buffer_free(&known->symbols);
        else
            modules->known.items[kept++] = *known;
    }
    modules->known.count = kept;
    modules->read_ns = now_ns;
}

void kernel_modules_free(struct kernel_modules *modules)
{
    for (size_t i = 0; i < modules->known.count; i++)
        buffer_free(&modules->known.items[i].symbols);
    vector_free(&modules->known);
}

struct kernel_module *kernel_modules_find(const struct kernel_modules *modules, uint64_t address,
                                          uint64_t time_ns)
{
    struct kernel_module *nearest = NULL;
    for (size_t i = 0; i < modules->known.count; i++) {
        struct kernel_module *module = &modules->known.items[i];
        if (address - module->start < module->size && module->from_ns <= time_ns &&
            time_ns <= module->until_ns && (!nearest || module->start > nearest->start))
            nearest = module;
    }
    return nearest;
}
