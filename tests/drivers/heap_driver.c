/* heap-driver PID TRIES [FLAG...]: prints as JSON what is read of a JVM's heap and flags, and the
 * verdicts with and without its structure tables. Each is the first pass in TRIES, or the last. */
#include "collector/jvm/guard/heap_room.h"
#include "collector/process/image.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_US = 10000 };

static void print_verdict(pid_t pid, struct hotspot *hotspot, long tries)
{
    struct jvm_mappings mappings;
    struct error error;
    jvm_read_mappings(pid, &mappings);
    int result = heap_room_check(pid, &mappings, hotspot, &error);
    while (result == -ENOSPC && --tries > 0) {
        usleep(PAUSE_US);
        result = heap_room_check(pid, &mappings, hotspot, &error);
    }
    printf("\"%s\": [%d, \"%s\"], ", hotspot ? "tables" : "counters", -result,
           result ? error.message : "");
}

static void print_flag(struct hotspot *hotspot, const char *name)
{
    uint64_t value = 0;
    bool is_default = false;
    if (hotspot_flag_number(hotspot, name, &value) &&
        hotspot_flag_address(hotspot, name, &is_default))
        printf("\"%s\": [%" PRId64 ", %s], ", name, (int64_t)value, is_default ? "true" : "false");
}

int main(int argc, char **argv)
{
    elf_become_parser_if_asked();
    if (argc < 3)
        return 2;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    long tries = strtol(argv[2], NULL, 10);
    struct elf_cache *modules = elf_cache_new();
    struct image *image = image_find(pid, modules);
    image_reload(image);
    struct hotspot *hotspot = NULL;
    struct error error = {"the heap cannot be read"};
    struct hotspot_heap heap;
    bool is_read = image_open_hotspot(image, &hotspot, &error) == 0 && hotspot_heap(hotspot, &heap);
    if (is_read) {
        printf("{");
        print_verdict(pid, hotspot, tries);
        print_verdict(pid, NULL, tries);
        for (int i = 3; i < argc; i++)
            print_flag(hotspot, argv[i]);
        uint64_t metaspace_bytes;
        if (hotspot_metaspace(hotspot, &metaspace_bytes))
            printf("\"metaspace\": %" PRIu64 ", ", metaspace_bytes);
        printf("\"max\": %" PRIu64 ", \"free\": %" PRIu64 "}\n", heap.max_bytes, heap.free_bytes);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    hotspot_free(hotspot);
    image_free(image);
    elf_cache_free(modules);
    return !is_read;
}
