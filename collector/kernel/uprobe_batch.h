/* Many uprobes on one file, in one process.
 *
 * Closing a perf event for a uprobe takes the kernel up to a tenth of a second, one at a time on
 * the whole host. A uprobe_multi link, from Linux 6.6 on, takes that long for a whole batch. */
#pragma once

#include "symbolizer/base/vector.h"

#include <bpf/libbpf.h>
#include <sys/types.h>

struct uprobe_places {
    VECTOR(uint64_t) offsets;
    VECTOR(uint64_t) cookies;
};

/* Descriptors whose closing removes breakpoints. */
typedef VECTOR(int) uprobe_links;

/* Call it before the program is loaded. */
void uprobe_batch_prepare(struct bpf_program *program);
/* Whether a forked child keeps its copy of the breakpoints until some link to them is closed. */
bool uprobe_batch_lingers_in_children(const struct bpf_program *program);

/* Adds to `links`, on failure too. Returns 0 or a negative errno. */
int uprobe_batch_attach(const struct bpf_object *object, const struct bpf_program *program,
                        pid_t pid, int file_fd, const struct uprobe_places *places,
                        uprobe_links *links);
/* In the order of attaching. */
void uprobe_links_close(uprobe_links *links);
void uprobe_places_free(struct uprobe_places *places);
