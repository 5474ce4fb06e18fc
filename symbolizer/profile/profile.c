#include "symbolizer/profile/profile.h"

#include "symbolizer/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Merging frames gains nothing below this. And reports order equal rows by the ids of stacks, which
 * matters in just such small profiles. */
enum { MERGING_FROM_STACKS = 1 << 16 };

struct profile *profile_new(void)
{
    struct profile *profile = memory_zeroed(1, sizeof(*profile));
    profile->strings = string_table_new();
    profile->samples = sample_log_new();
    profile->process_ids = HASH_MAP_OF(uint64_t[2], uint32_t);
    profile->thread_ids = HASH_MAP_OF(struct profile_thread, uint32_t);
    profile->event_ids = HASH_MAP_OF(uint32_t, uint32_t);
    profile->counter_ids = HASH_MAP_OF(uint32_t[2], uint32_t);
    profile->property_ids = HASH_MAP_OF(struct profile_property, uint32_t);
    profile->tag_ids = HASH_MAP_OF(struct profile_tag, uint32_t);
    vector_push(&profile->stacks, (struct profile_stack){0});
    vector_push(&profile->tags, (struct profile_tag){0});
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    struct hash_map *maps[] = {
        &profile->process_ids, &profile->thread_ids,   &profile->event_ids,
        &profile->counter_ids, &profile->property_ids, &profile->tag_ids,
    };
    for (size_t i = 0; i < ARRAY_COUNT(maps); i++)
        hash_map_free(maps[i]);
    id_index_free(&profile->function_ids);
    id_index_free(&profile->frame_ids);
    id_index_free(&profile->stack_ids);
    frame_merging_free(&profile->merging);
    vector_free(&profile->functions);
    vector_free(&profile->frames);
    vector_free(&profile->stacks);
    vector_free(&profile->processes);
    vector_free(&profile->threads);
    vector_free(&profile->tags);
    vector_free(&profile->events);
    vector_free(&profile->counters);
    vector_free(&profile->properties);
    vector_free(&profile->warnings);
    sample_log_free(profile->samples);
    string_table_free(profile->strings);
    free(profile);
}

uint32_t profile_add_text(struct profile *profile, const char *text)
{
    return string_table_add(profile->strings, text);
}

const char *profile_text(const struct profile *profile, uint32_t id)
{
    return string_table_text(profile->strings, id);
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function)
{
    uint32_t hash =
        id_hash(id_hash(function.name, function.owner),
                id_hash(id_hash(function.signature, function.source_file), function.modifiers));
    uint32_t id =
        id_index_intern(&profile->function_ids, hash, profile->functions.count, at,
                        memcmp(&profile->functions.items[at], &function, sizeof(function)) == 0);
    if (id == profile->functions.count)
        vector_push(&profile->functions, function);
    return id;
}

static void update_merging(struct profile *profile)
{
    struct frame_merging *merging = &profile->merging;
    if ((merging->ignores_lines || merging->ignores_tiers) &&
        profile->stacks.count >= MERGING_FROM_STACKS)
        frame_merging_update(merging, profile);
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
    uint32_t id =
        id_index_intern(&profile->frame_ids, profile_frame_hash(frame), profile->frames.count, at,
                        profile_frames_equal(profile->frames.items[at], frame));
    if (id == profile->frames.count) {
        vector_push(&profile->frames, frame);
        update_merging(profile);
    }
    return id;
}

uint32_t profile_add_named_frame(struct profile *profile, const char *name, enum frame_kind kind)
{
    struct profile_function function = {.name = profile_add_text(profile, name)};
    struct profile_frame frame = {.function = profile_add_function(profile, function),
                                  .kind = kind};
    return profile_add_frame(profile, frame);
}

uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    frame = profile_stand_in(profile, frame);
    uint32_t id = profile_find_stack(profile, parent, frame);
    if (id != ID_NONE)
        return id;
    id = (uint32_t)profile->stacks.count;
    vector_push(&profile->stacks, (struct profile_stack){parent, frame});
    if (id != parent + 1)
        (void)id_index_intern(&profile->stack_ids, id_hash(parent, frame), id, at, false);
    if (profile->stacks.count == MERGING_FROM_STACKS)
        update_merging(profile);
    return id;
}

const char *profile_stack_marker(const struct profile *profile, uint32_t stack)
{
    if (stack == PROFILE_EMPTY_STACK)
        return NULL;
    while (profile->stacks.items[stack].parent != PROFILE_EMPTY_STACK)
        stack = profile->stacks.items[stack].parent;
    const struct profile_frame *root = &profile->frames.items[profile->stacks.items[stack].frame];
    return root->kind == FRAME_MARKER
               ? profile_text(profile, profile->functions.items[root->function].name)
               : NULL;
}

uint32_t profile_add_process(struct profile *profile, uint32_t pid, uint64_t identity)
{
    const uint64_t key[] = {pid, identity};
    struct profile_process process = {.pid = pid, .identity = identity};
    return hash_map_intern(&profile->process_ids, &profile->processes, key, process);
}

uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread)
{
    return hash_map_intern(&profile->thread_ids, &profile->threads, &thread, thread);
}

uint32_t profile_add_event(struct profile *profile, const char *name, enum weight_unit unit,
                           uint64_t interval)
{
    struct profile_event event = {.name = profile_add_text(profile, name), .unit = unit};
    uint32_t id = hash_map_intern(&profile->event_ids, &profile->events, &event.name, event);
    if (!profile->events.items[id].interval)
        profile->events.items[id].interval = interval;
    return id;
}

void profile_cover_time(struct profile *profile, uint64_t start_ns, uint64_t end_ns)
{
    if (!start_ns)
        return;
    if (!profile->start_ns || start_ns < profile->start_ns)
        profile->start_ns = start_ns;
    if (end_ns < start_ns)
        end_ns = start_ns;
    if (end_ns > profile->end_ns)
        profile->end_ns = end_ns;
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
    profile_cover_time(profile, sample->time_ns, sample->time_ns + sample->span_ns);
    sample_log_add(profile->samples, sample);
}

void profile_count(struct profile *profile, uint32_t process, const char *name, uint64_t amount)
{
    struct profile_counter counter = {.process = process, .name = profile_add_text(profile, name)};
    const uint32_t key[] = {counter.process, counter.name};
    uint32_t id = hash_map_intern(&profile->counter_ids, &profile->counters, key, counter);
    profile->counters.items[id].value += amount;
}

void profile_add_property(struct profile *profile, const char *name, const char *value)
{
    struct profile_property property = {.name = profile_add_text(profile, name)};
    property.value = profile_add_text(profile, value);
    (void)hash_map_intern(&profile->property_ids, &profile->properties, &property, property);
}

/* A warning is not repeated while it is among this many of the latest. */
enum { RECENT_WARNINGS = 256 };

void profile_warn(struct profile *profile, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    uint32_t id = profile_add_text(profile, text);
    for (size_t i = profile->warnings.count; i > 0 && profile->warnings.count - i < RECENT_WARNINGS;
         i--) {
        if (profile->warnings.items[i - 1] == id)
            return;
    }
    vector_push(&profile->warnings, id);
}
