#include "symbolizer/profile/profile_copy.h"

#include "symbolizer/base/memory.h"

uint32_t profile_copy_frame(struct profile *to, const struct profile *from, uint32_t frame)
{
    struct profile_frame copy = from->frames.items[frame];
    struct profile_function function = from->functions.items[copy.function];
    uint32_t *texts[] = {&function.name, &function.owner, &function.signature,
                         &function.source_file};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = profile_add_text(to, profile_text(from, *texts[i]));
    copy.function = profile_add_function(to, function);
    return profile_add_frame(to, copy);
}
