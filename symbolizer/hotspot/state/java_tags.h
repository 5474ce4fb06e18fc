/* Finds and reads the tags of asprof.Profiler. tags.h has the contracts. */
#pragma once

#include "symbolizer/hotspot/layout/objects.h"
#include "symbolizer/hotspot/tags.h"

size_t java_tags_find_layout(struct objects *objects, uint64_t thread,
                             struct java_tag_layout *layout, bool *has_second_copy);
bool java_tags_read(struct objects *objects, uint64_t thread, const struct java_tag_layout *layout,
                    struct buffer *list);
