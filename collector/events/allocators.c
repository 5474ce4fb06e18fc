#include "collector/events/allocators.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

/* Far above any real allocator's. */
enum { MOST_RETURNS = 256 };

#define NOTHROW "RKSt9nothrow_t"
#define ALIGNED "St11align_val_t"
/* The forms of an operator, for objects and for arrays. */
#define OPERATORS(role, object, array, rest) \
    {role, "_Z" object rest},                \
    {                                        \
        role, "_Z" array rest                \
    }
#define NEW(rest) OPERATORS(NATIVE_MALLOC, "nwm", "nam", rest)
#define DELETE(rest) OPERATORS(NATIVE_FREE, "dlPv", "daPv", rest)

/* The likeliest to be busy come first. reallocarray() always calls realloc(), and tcmalloc's tc_*
 * functions are these under other names. */
static const struct allocator_function {
    enum native_role role;
    const char *name;
} functions[] = {
    {NATIVE_FREE, "free"},
    {NATIVE_MALLOC, "malloc"},
    DELETE("m"),
    DELETE(""),
    NEW(""),
    {NATIVE_CALLOC, "calloc"},
    {NATIVE_REALLOC, "realloc"},
    {NATIVE_POSIX_MEMALIGN, "posix_memalign"},
    {NATIVE_MEMALIGN, "aligned_alloc"},
    {NATIVE_MEMALIGN, "memalign"},
    {NATIVE_MALLOC, "valloc"},
    {NATIVE_MALLOC, "pvalloc"},
    {NATIVE_FREE, "cfree"},
    {NATIVE_FREE, "free_sized"},
    {NATIVE_FREE, "free_aligned_sized"},
    NEW(NOTHROW),
    NEW(ALIGNED),
    NEW(ALIGNED NOTHROW),
    DELETE(NOTHROW),
    DELETE(ALIGNED),
    DELETE("m" ALIGNED),
    DELETE(ALIGNED NOTHROW),
    {NATIVE_MUNMAP, "munmap"},
    {NATIVE_MMAP, "mmap"},
    {NATIVE_MMAP, "mmap64"},
    {NATIVE_MREMAP, "mremap"},

    /* jemalloc's own. */
    {NATIVE_FREE, "sdallocx"},
    {NATIVE_FREE, "dallocx"},
    {NATIVE_MALLOC, "mallocx"},
    {NATIVE_REALLOC, "rallocx"},

    /* tcmalloc's own. Its malloc and new end in tail calls of the last four, through its PLT. */
    {NATIVE_FREE, "tc_free_sized"},
    {NATIVE_MALLOC, "tc_malloc_skip_new_handler"},
    {NATIVE_RETURN, "_ZN8tcmalloc11ThreadCache21FetchFromCentralCacheEjiPFPvmE"},
    {NATIVE_RETURN, "_ZN8tcmalloc24allocate_full_malloc_oomEm"},
    {NATIVE_RETURN, "_ZN8tcmalloc27allocate_full_cpp_throw_oomEm"},
    {NATIVE_RETURN, "_ZN8tcmalloc29allocate_full_cpp_nothrow_oomEm"},
};

/* How many arguments BPF reads. */
static const uint8_t argument_counts[NATIVE_RETURN + 1] = {
    [NATIVE_FREE] = 1,           [NATIVE_MALLOC] = 1,   [NATIVE_CALLOC] = 2,
    [NATIVE_REALLOC] = 2,        [NATIVE_MEMALIGN] = 2, [NATIVE_MMAP] = 4,
    [NATIVE_POSIX_MEMALIGN] = 3, [NATIVE_MREMAP] = 3,   [NATIVE_MUNMAP] = 2};

bool allocators_is_c_library(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts_with(name, "libc.") || text_matches("libc-*.so", name) ||
           text_starts_with(name, "ld-musl-");
}

bool allocators_is_allocator_library(const char *path)
{
    return text_matches("*alloc*.so*", text_base_name(path));
}

struct finding {
    struct code_file file;
    struct allocator allocator;
    /* The addresses that have a place. */
    struct hash_map placed;
    size_t return_count;
};

static void add_place(struct finding *finding, uint64_t address, enum native_role role)
{
    struct allocator_place place = {.file_address = address, .role = role};
    bool is_new;
    hash_map_put(&finding->placed, &address, &is_new);
    if (!is_new || (role >= NATIVE_MAPPING_RETURN && ++finding->return_count > MOST_RETURNS) ||
        !elf_module_offset_of_address(finding->file.module, address, &place.file_offset))
        return;
    place.is_stepped = !code_file_is_emulated(finding->file, address);
    vector_push(&finding->allocator.places, place);
}

static void add_function(struct finding *finding, uint64_t address, enum native_role role)
{
    struct code_paths paths = code_paths_follow(finding->file, address, argument_counts[role]);
    if (role != NATIVE_RETURN)
        add_place(finding, paths.entry, role);
    bool allocates = role != NATIVE_FREE && role != NATIVE_MUNMAP;
    bool maps = role == NATIVE_MMAP || role == NATIVE_MREMAP;
    for (size_t i = 0; allocates && i < paths.returns.count; i++)
        add_place(finding, paths.returns.items[i], maps ? NATIVE_MAPPING_RETURN : NATIVE_RETURN);
    for (size_t i = 0; role == NATIVE_CALLOC && i < paths.tail_calls.count; i++)
        add_place(finding, paths.tail_calls.items[i], NATIVE_TAIL_CALL);
    code_ranges_add(&finding->allocator.code, &paths.ranges);
    code_paths_free(&paths);
}

static bool find(struct code_file file, const char *name, uint64_t *address)
{
    return elf_module_find_function(file.module, name, address) == ELF_FUNCTION_PLAIN;
}

struct allocator allocator_find(struct code_file file)
{
    struct finding finding = {file, .placed = HASH_MAP_OF(uint64_t, bool)};
    uint64_t address;
    /* Without `free`, all would seem to leak. libstdc++'s operators only call these two. */
    if (!find(file, "malloc", &address) || !find(file, "free", &address))
        return finding.allocator;
    for (size_t i = 0; i < ARRAY_COUNT(functions); i++) {
        if (find(file, functions[i].name, &address))
            add_function(&finding, address, functions[i].role);
    }
    hash_map_free(&finding.placed);
    return finding.allocator;
}

void allocator_free(struct allocator *allocator)
{
    vector_free(&allocator->places);
    vector_free(&allocator->code);
}
