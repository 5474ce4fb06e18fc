/* The colours of frames, which the HTML viewer and the SVG share. */
#pragma once

#include "symbolizer/profile/frame_kind.h"

/* In the order of a legend. */
enum frame_style {
    /* The root, a process or a thread. */
    STYLE_GROUP,
    STYLE_COMPILED,
    STYLE_INLINED,
    STYLE_C1,
    STYLE_INTERPRETED,
    STYLE_JAVA,
    STYLE_JAVA_NATIVE,
    STYLE_STUB,
    STYLE_CPP,
    STYLE_NATIVE,
    STYLE_KERNEL,
    STYLE_FOREIGN_JIT,
    STYLE_CLASS,
    STYLE_UNKNOWN,
    STYLE_MARKER,
    STYLE_COUNT,
};

enum theme { THEME_LIGHT, THEME_DARK, THEME_COUNT };

enum {
    /* Each style has this many, so that neighbours can be told apart. */
    PALETTE_SHADES = 5,
    /* A change runs from minus this many steps (gone) to plus this many (new). */
    PALETTE_CHANGE_STEPS = 10,
};

/* Frames below this share come and go by chance, so their changes get weaker colours. */
#define PALETTE_NOISY_SHARE 0.02

/* `#rrggbb` */
struct colour {
    char text[8];
};

enum frame_style palette_style(enum frame_kind kind, const char *name);
const char *palette_style_label(enum frame_style style);
/* The same for a name in every profile. Shade 0 is the one for a legend. */
unsigned palette_shade(const char *name);

struct colour palette_frame_colour(enum frame_style style, unsigned shade, enum theme theme);
struct colour palette_change_colour(int step, enum theme theme);
/* The step for a frame that had these shares of the base and of the profile. */
int palette_change_step(double share_before, double share_after);
