#include "collector/pipeline/frame_namer.h"

#include "collector/process/jit_names.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/build_ids.h"
#include "symbolizer/profile/profile_copy.h"
#include "symbolizer/profile/quality.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>

enum { MOST_CACHED_FRAMES = 100000 };

/* Set in the id of a native frame whose file could not be read or parsed. */
#define FILE_UNREAD (UINT32_C(1) << 31)

/* A serial is unique only within its source, so the method's address is part of the key. */
struct method_key {
    uint64_t serial;
    const struct java_method *method;
};

struct java_key {
    struct method_key method;
    uint32_t line;
    uint32_t kind;
};

struct named_java {
    struct java_key key;
    uint32_t id;
};

struct kernel_frame {
    uint64_t holds_until_ns;
    uint32_t id;
};

/* The frames of one address in a file. */
struct native_frames {
    /* Of the function that holds it. */
    uint32_t id;
    /* The functions inlined there, the outermost first: a run of the namer's `inlined_ids`. */
    uint32_t first_inlined;
    uint32_t inlined_count;
};

struct frame_namer {
    struct session_shared *shared;
    const struct image *image;
    struct profile *dictionary;
    struct hash_map java_functions;
    /* Gives frame ids. */
    struct hash_map java_frames;
    /* The Java frames at the root of the last walk. The next mostly starts as that did. */
    VECTOR(struct named_java) last_root;
    /* From address to struct native_frames. */
    struct hash_map native_frames;
    named_stack inlined_ids;
    /* From address to struct kernel_frame. */
    struct hash_map kernel_frames;
    uint64_t space_generation;
    struct jit_names *jit_names;
    struct buffer build_ids;
};

struct frame_namer *frame_namer_new(struct session_shared *shared, const struct image *image)
{
    struct frame_namer *namer = memory_zeroed(1, sizeof(*namer));
    namer->shared = shared;
    namer->image = image;
    namer->dictionary = profile_new();
    namer->java_functions = HASH_MAP_OF(struct method_key, uint32_t);
    namer->java_frames = HASH_MAP_OF(struct java_key, uint32_t);
    namer->native_frames = HASH_MAP_OF(uint64_t, struct native_frames);
    namer->kernel_frames = HASH_MAP_OF(uint64_t, struct kernel_frame);
    return namer;
}

void frame_namer_free(struct frame_namer *namer)
{
    if (!namer)
        return;
    profile_free(namer->dictionary);
    hash_map_free(&namer->java_functions);
    hash_map_free(&namer->java_frames);
    vector_free(&namer->last_root);
    hash_map_free(&namer->native_frames);
    vector_free(&namer->inlined_ids);
    hash_map_free(&namer->kernel_frames);
    jit_names_free(namer->jit_names);
    buffer_free(&namer->build_ids);
    free(namer);
}

const struct profile *frame_namer_dictionary(const struct frame_namer *namer)
{
    return namer->dictionary;
}

const struct buffer *frame_namer_build_ids(const struct frame_namer *namer)
{
    return &namer->build_ids;
}

bool frame_namer_is_full(const struct frame_namer *namer)
{
    return namer->java_frames.count + namer->native_frames.count > MOST_CACHED_FRAMES ||
           namer->dictionary->frames.count > MOST_CACHED_FRAMES;
}

/* As in `struct profile_function`. Any text may be NULL. */
struct function_names {
    const char *name;
    /* The class, library or kernel module. */
    const char *owner;
    const char *signature;
    const char *source_file;
    uint32_t modifiers;
};

static uint32_t add_function(struct frame_namer *namer, const struct function_names *names)
{
    struct profile *dictionary = namer->dictionary;
    struct profile_function function = {.modifiers = names->modifiers};
    function.name = profile_add_text(dictionary, names->name);
    function.owner = profile_add_text(dictionary, names->owner);
    function.signature = profile_add_text(dictionary, names->signature);
    function.source_file = profile_add_text(dictionary, names->source_file);
    return profile_add_function(dictionary, function);
}

static uint32_t add_frame(struct frame_namer *namer, const struct function_names *names,
                          uint32_t line, enum frame_kind kind)
{
    return profile_add_frame(namer->dictionary,
                             (struct profile_frame){add_function(namer, names), line, kind});
}

static struct java_key key_of(const struct walked_frame *frame)
{
    return (struct java_key){{frame->method->serial, frame->method}, frame->line, frame->kind};
}

static uint32_t name_java(struct frame_namer *namer, const struct walked_frame *frame)
{
    struct java_key key = key_of(frame);
    bool added;
    uint32_t *id = hash_map_put(&namer->java_frames, &key, &added);
    if (!added)
        return *id;
    uint32_t *function = hash_map_put(&namer->java_functions, &key.method, &added);
    const struct java_method *method = frame->method;
    if (added)
        *function = add_function(
            namer, &(struct function_names){method->name, method->class_name, method->signature,
                                            method->source_file, method->modifiers});
    *id = profile_add_frame(namer->dictionary,
                            (struct profile_frame){*function, frame->line, frame->kind});
    return *id;
}

/* Pushes the functions that are inlined at `offset` on `inlined_ids`. `location` has the place in
 * the innermost one, and gets that in the function which holds them all. */
static void name_inlined(struct frame_namer *namer, const struct mapping *mapping, uint64_t offset,
                         struct elf_location *location)
{
    struct elf_inlining inlining;
    elf_module_inlining(mapping->module, offset, &inlining);
    if (inlining.is_cut)
        recorder_note(namer->shared->recorder, true,
                      "the DWARF of %s is too large, so inlined functions are missing and their "
                      "callers have their lines",
                      mapping->path);
    size_t end = namer->inlined_ids.count + inlining.count;
    vector_extend(&namer->inlined_ids, end);
    for (size_t i = 0; i < inlining.count; i++) {
        const struct elf_inlined_call *call = &inlining.calls[i];
        const struct function_names names = {.name = call->function ?: "[inlined code]",
                                             .owner = text_base_name(mapping->path),
                                             .source_file = location->source_file};
        namer->inlined_ids.items[end - 1 - i] =
            add_frame(namer, &names, location->line, FRAME_NATIVE);
        location->source_file = call->source_file;
        location->line = call->line;
    }
}

static uint32_t name_in_file(struct frame_namer *namer, const struct mapping *mapping,
                             uint64_t address)
{
    const char *library = text_base_name(mapping->path);
    if (mapping->module)
        build_ids_add(&namer->build_ids, library, elf_module_build_id(mapping->module));
    uint64_t offset = mapping->module ? address - mapping->load_bias
                                      : address - mapping->start + mapping->file_offset;
    struct elf_location location = {0};
    bool wants_lines = namer->shared->settings->native_lines;
    if (mapping->module)
        location = elf_module_locate(mapping->module, offset, wants_lines);
    if (mapping->module && wants_lines && !location.has_failed)
        name_inlined(namer, mapping, offset, &location);
    struct function_names names = {
        .name = location.function, .owner = library, .source_file = location.source_file};
    char unnamed[NAME_MAX + 32], exact_address[32];
    if (!location.function) {
        snprintf(unnamed, sizeof(unnamed), "%s+0x%" PRIx64, library,
                 mapping->module ? location.function_start : offset);
        snprintf(exact_address, sizeof(exact_address), "0x%" PRIx64, offset);
        names.name = unnamed;
        names.signature = exact_address;
    }
    return add_frame(namer, &names, location.line, FRAME_NATIVE) |
           (!mapping->module || location.has_failed ? FILE_UNREAD : 0);
}

/* Not cached: such code comes and goes without a change in the mappings. */
static uint32_t name_generated(struct frame_namer *namer, uint64_t address, uint64_t time_ns)
{
    const char *name = NULL;
    if (!namer->image->maps_libjvm) {
        if (!namer->jit_names)
            namer->jit_names = jit_names_new();
        bool were_cut = jit_names_are_cut(namer->jit_names);
        name = jit_names_find(namer->jit_names, namer->image, address, time_ns);
        if (!were_cut && jit_names_are_cut(namer->jit_names))
            recorder_note(namer->shared->recorder, true,
                          "%s (pid %d): its perf map is too large to keep whole, so the code of "
                          "its last lines is shown as [generated code]",
                          namer->image->name, namer->image->pid);
    }
    return name ? profile_add_named_frame(namer->dictionary, name, FRAME_FOREIGN_JIT)
                : profile_add_named_frame(namer->dictionary, "[generated code]", FRAME_NATIVE);
}

static struct native_frames name_native(struct frame_namer *namer, uint64_t address,
                                        uint64_t time_ns)
{
    const struct native_frames *known = hash_map_find(&namer->native_frames, &address);
    if (known)
        return *known;
    const struct mapping *mapping = address_space_find(namer->image->space, address);
    struct native_frames frames = {.first_inlined = namer->inlined_ids.count};
    if (!mapping) {
        frames.id = profile_add_named_frame(namer->dictionary, "[unknown]", FRAME_NATIVE);
    } else if (!mapping->module && mapping_is_anonymous(mapping)) {
        frames.id = name_generated(namer, address, time_ns);
    } else {
        frames.id = name_in_file(namer, mapping, address);
        frames.inlined_count = namer->inlined_ids.count - frames.first_inlined;
        *(struct native_frames *)hash_map_put(&namer->native_frames, &address, NULL) = frames;
    }
    return frames;
}

void frame_namer_add_name(struct frame_namer *namer, const char *name, enum frame_kind kind,
                          named_stack *stack)
{
    vector_push(stack, profile_add_named_frame(namer->dictionary, name, kind));
}

/* Adds the frames that the walk shares with the last one, and returns how many are left. */
static size_t add_last_root(struct frame_namer *namer, const struct walked_stack *walk,
                            named_stack *stack)
{
    const struct named_java *last = namer->last_root.items;
    size_t shared = 0, most = MIN(namer->last_root.count, walk->frames.count);
    vector_reserve(stack, stack->count + most);
    for (; shared < most; shared++) {
        const struct walked_frame *frame = &walk->frames.items[walk->frames.count - 1 - shared];
        const struct java_key *key = &last[shared].key;
        if (frame->kind != key->kind || frame->method != key->method.method ||
            frame->line != key->line || frame->method->serial != key->method.serial)
            break;
        stack->items[stack->count++] = last[shared].id;
    }
    namer->last_root.count = shared;
    return walk->frames.count - shared;
}

/* Between two samples the tables leave the CPU's cache. */
static void prefetch_frames(const struct frame_namer *namer, const struct walked_frame *frames,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(frames[i].method);
    for (size_t i = count; i > 0; i--) {
        if (frame_kind_is_java(frames[i - 1].kind)) {
            struct java_key key = key_of(&frames[i - 1]);
            hash_map_prefetch(&namer->java_frames, &key);
        } else {
            hash_map_prefetch(&namer->native_frames, &frames[i - 1].address);
        }
    }
}

bool frame_namer_add_walk(struct frame_namer *namer, const struct walked_stack *walk,
                          uint64_t time_ns, named_stack *stack)
{
    uint64_t generation = address_space_generation(namer->image->space);
    if (generation != namer->space_generation) {
        hash_map_free(&namer->native_frames);
        vector_free(&namer->inlined_ids);
    }
    namer->space_generation = generation;

    if (walk->incomplete) {
        char marker[128];
        snprintf(marker, sizeof(marker), MARKER_INCOMPLETE_PREFIX "%s]",
                 cause_words(walk->incomplete));
        frame_namer_add_name(namer, marker, FRAME_MARKER, stack);
    } else if (walk->truncated) {
        frame_namer_add_name(namer, MARKER_TRUNCATED, FRAME_MARKER, stack);
    }
    size_t left = add_last_root(namer, walk, stack);
    prefetch_frames(namer, walk->frames.items, left);
    uint32_t native_bits = 0;
    for (size_t i = left; i > 0; i--) {
        const struct walked_frame *frame = &walk->frames.items[i - 1];
        if (frame_kind_is_java(frame->kind)) {
            uint32_t id = name_java(namer, frame);
            vector_push(stack, id);
            if (namer->last_root.count == walk->frames.count - i)
                vector_push(&namer->last_root, (struct named_java){key_of(frame), id});
        } else if (frame->kind == FRAME_STUB) {
            frame_namer_add_name(namer, frame->stub_name, FRAME_STUB, stack);
        } else {
            struct native_frames native = name_native(namer, frame->address, time_ns);
            native_bits |= native.id;
            vector_push(stack, native.id & ~FILE_UNREAD);
            for (size_t j = 0; j < native.inlined_count; j++)
                vector_push(stack, namer->inlined_ids.items[native.first_inlined + j]);
        }
    }
    return native_bits & FILE_UNREAD;
}

void frame_namer_add_suspects(struct frame_namer *namer, const struct walked_stack *walk,
                              named_stack *stack)
{
    if (walk->is_approximate && !walk->suspect_count)
        frame_namer_add_name(namer, "", FRAME_SUSPECT, stack);
    for (size_t i = walk->suspect_count; i > 0; i--)
        vector_push(stack,
                    name_java(namer, &(struct walked_frame){.kind = FRAME_SUSPECT,
                                                            .method = walk->suspects[i - 1]}));
}

static uint32_t name_kernel(struct frame_namer *namer, uint64_t address, uint64_t time_ns)
{
    const struct kernel_frame *known = hash_map_find(&namer->kernel_frames, &address);
    if (known && time_ns < known->holds_until_ns)
        return known->id;
    struct kernel_name name;
    int result = kernel_names_find(namer->shared->kernel_names, address, time_ns, &name);
    if (result == -EPERM && !namer->kernel_frames.count && namer->shared->recorder)
        recorder_note(namer->shared->recorder, true,
                      "kernel frames have no names, because /proc/kallsyms hides its addresses; "
                      "that needs CAP_SYSLOG, and kernel.kptr_restrict below 2");
    /* The address itself would give away where the kernel lies. */
    struct function_names names = {.name = result ? "[kernel]" : name.function,
                                   .owner = name.module};
    uint32_t id = add_frame(namer, &names, 0, FRAME_KERNEL);
    *(struct kernel_frame *)hash_map_put(&namer->kernel_frames, &address, NULL) =
        (struct kernel_frame){name.holds_until_ns, id};
    return id;
}

static bool begins_with_any(const struct frame_namer *namer, uint32_t frame,
                            const char *const *prefixes)
{
    const struct profile *dictionary = namer->dictionary;
    const char *name = profile_text(
        dictionary, dictionary->functions.items[dictionary->frames.items[frame].function].name);
    for (size_t i = 0; prefixes[i]; i++) {
        if (text_starts_with(name, prefixes[i]))
            return true;
    }
    return false;
}

void frame_namer_add_kernel(struct frame_namer *namer, const struct observed_sample *sample,
                            const char *const *machinery, named_stack *stack)
{
    size_t user_depth = stack->count;
    /* All but the leaf are return addresses, which may lie just past their function. */
    for (size_t i = sample->kernel_depth; i > 0; i--)
        vector_push(stack, name_kernel(namer, sample->kernel_stack[i - 1] - (i > 1),
                                       sample->snapshot.time_ns));
    while (machinery && stack->count > user_depth &&
           begins_with_any(namer, stack->items[stack->count - 1], machinery))
        stack->count--;
}

void frame_namer_adopt(struct frame_namer *namer, const struct frame_namer *earlier,
                       named_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        stack->items[i] =
            profile_copy_frame(namer->dictionary, earlier->dictionary, stack->items[i]);
}
