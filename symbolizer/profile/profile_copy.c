#include "symbolizer/profile/profile_copy.h"

#include "symbolizer/base/memory.h"

uint32_t profile_copy_function(struct profile *to, const struct profile *from, uint32_t function)
{
    struct profile_function copy = from->functions.items[function];
    uint32_t *texts[] = {&copy.name, &copy.owner, &copy.signature, &copy.source_file};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = profile_add_text(to, profile_text(from, *texts[i]));
    return profile_add_function(to, copy);
}

uint32_t profile_copy_frame(struct profile *to, const struct profile *from, uint32_t frame)
{
    struct profile_frame copy = from->frames.items[frame];
    copy.function = profile_copy_function(to, from, copy.function);
    return profile_add_frame(to, copy);
}
