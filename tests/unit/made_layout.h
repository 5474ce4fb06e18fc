/* The layout of a made-up JVM. */
#pragma once

#include "symbolizer/hotspot/layout/layout.h"

struct made_field {
    enum field field;
    uint8_t width;
    uint64_t value;
};

static inline void made_layout_fill(struct layout *layout, const struct made_field *rows,
                                    size_t count)
{
    for (size_t i = 0; i < count; i++)
        layout->entries[rows[i].field] =
            (struct layout_entry){.value = rows[i].value, .width = rows[i].width, .present = true};
}
