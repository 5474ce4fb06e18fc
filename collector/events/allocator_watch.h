/* The breakpoints that `nativemem` keeps in one image, from the mapping of its allocator on. It
 * tells the user what they could not see. */
#pragma once

#include "collector/events/allocators.h"
#include "collector/pipeline/sample_path.h"

struct watched_allocator {
    /* Retained. */
    struct elf_module *module;
    uint64_t load_bias;
    struct allocator allocator;
};

/* Set the first two fields, and leave the rest zero. */
struct allocator_watch {
    struct image_stages *stages;
    uint32_t event;

    /* NULL until a breakpoint is set. */
    struct probed_process *process;
    VECTOR(struct watched_allocator) files;
    bool has_program;
    /* It has been told why nothing, or nothing more, is seen. */
    bool has_failed;
    uint64_t checked_ns;
    /* Its files wait for their breakpoints; and they have had to. */
    bool is_put_off, is_late;
    /* As in `struct probed_history`, at the last warning of a flood. */
    uint64_t told_off_ns;
};

/* As in `struct event_hooks`. */
void allocator_watch_file_mapped(struct allocator_watch *watch, const struct mapping *mapping,
                                 int fd);
uint64_t allocator_watch_end_batch(struct allocator_watch *watch);
/* At the image's end, if it has a `process`. */
struct probed_history allocator_watch_finish(struct allocator_watch *watch);
void allocator_watch_free(struct allocator_watch *watch);

/* Whether that code belongs to one of the probed functions. */
bool allocator_watch_holds(const struct allocator_watch *watch, uint64_t address);
