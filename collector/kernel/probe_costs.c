#include "collector/kernel/probe_costs.h"

#include "symbolizer/arch/probing.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 8, HITS_PER_ROUND = 32 };
/* In a real program the caches are colder, and a hit that allocates does more. */
static const double real_hit_factor = 1.2;

/* Turns an address in the program, which is the first object, into an offset in its file. */
static int find_offset(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size;
    uint64_t *place = context, address = *place - program->dlpi_addr;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            *place = address - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

static void add_drill(struct uprobe_places *places, void (*drill)(void), bool is_stepped)
{
    uint64_t place = (uintptr_t)drill;
    dl_iterate_phdr(find_offset, &place);
    union native_cookie cookie = {0};
    cookie.role = NATIVE_FREE;
    cookie.is_stepped = is_stepped;
    vector_push(&places->offsets, place);
    vector_push(&places->cookies, cookie.bits);
}

static uint32_t time_drill(void (*drill)(void))
{
    double least_ns = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = clock_monotonic_ns();
        for (int hit = 0; hit < HITS_PER_ROUND; hit++)
            drill();
        least_ns = fmin(least_ns, (double)(clock_monotonic_ns() - start_ns));
    }
    return (uint32_t)(real_hit_factor * least_ns / HITS_PER_ROUND);
}

int probe_costs_measure(struct sampler_bpf *skeleton, uprobe_links *links, struct error *error)
{
    struct uprobe_places places = {0};
    add_drill(&places, probing_drill_emulated, false);
    add_drill(&places, probing_drill_stepped, true);
    int fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    int result = fd < 0 ? -errno
                        : uprobe_batch_attach(skeleton->obj, skeleton->progs.sample_native_call,
                                              getpid(), fd, &places, links);
    file_close(&fd);
    uprobe_places_free(&places);
    skeleton->bss->native_hit_ns[0] = time_drill(probing_drill_emulated);
    skeleton->bss->native_hit_ns[1] = time_drill(probing_drill_stepped);
    probing_drill_emulated();
    if (!result && !skeleton->bss->native_processes[0].spent_ns[0])
        result = -ENOTSUP;
    return result ? error_set(error, result,
                              "event nativemem: cannot try a uprobe on asprof-sys itself: %s",
                              strerror(-result))
                  : 0;
}
