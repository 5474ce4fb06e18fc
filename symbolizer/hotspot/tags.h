/* The tags that a JVM's threads set through asprof.Profiler. This is part of hotspot.h, and its
 * calls too belong in a batch.
 *
 * A list of tags is each key and each value in UTF-8 with a NUL behind it, the innermost first. */
#pragma once

#include "symbolizer/hotspot/hotspot.h"
#include "symbolizer/hotspot/tag_layout.h"

/* The java.lang.Thread that the snapshot's thread runs now, which may be a virtual one; or 0. */
uint64_t hotspot_current_thread(struct hotspot *hotspot, const struct snapshot *snapshot);
/* If that Thread has ever had a tag: sets `layout` unless it is set, or `*has_second_copy` if the
 * tag is of another loader's classes. Returns how many objects it has looked at. */
size_t hotspot_find_tag_layout(struct hotspot *hotspot, uint64_t thread,
                               struct java_tag_layout *layout, bool *has_second_copy);
/* Appends the Thread's tags as they are now. False if they cannot be read, or not all. */
bool hotspot_read_tags(struct hotspot *hotspot, uint64_t thread,
                       const struct java_tag_layout *layout, struct buffer *list);
/* Appends those of a sampler's copy. False, with none, if they fail their checks. */
bool hotspot_decode_tags(const struct memory_copy *copy, uint32_t java_id, struct buffer *list);
/* The object that a full reference means now. */
uint64_t hotspot_resolve(struct hotspot *hotspot, uint64_t reference);
/* As the snapshot has it, or 0. */
uint32_t hotspot_loaded_class_count(const struct snapshot *snapshot);
