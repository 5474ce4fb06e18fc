#include "symbolizer/views/viewer/palette.h"

#include "symbolizer/base/hash_map.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Degrees, percent and percent. */
struct hsl {
    double hue;
    double saturation;
    double lightness;
};

/* Java is green, native code red and yellow, and the kernel orange, as is the custom. The light
 * theme's colours carry dark text, and the dark theme's light text. */
static const struct {
    const char *label;
    struct hsl colours[THEME_COUNT];
} styles[STYLE_COUNT] = {
    [STYLE_GROUP] = {"Process or thread", {{218, 26, 85}, {218, 20, 31}}},
    [STYLE_COMPILED] = {"Compiled", {{142, 48, 68}, {146, 46, 32}}},
    [STYLE_INLINED] = {"Inlined", {{188, 60, 74}, {192, 58, 35}}},
    [STYLE_C1] = {"C1", {{84, 54, 72}, {86, 44, 32}}},
    [STYLE_INTERPRETED] = {"Interpreted", {{124, 40, 84}, {135, 16, 35}}},
    [STYLE_JAVA] = {"Java", {{150, 44, 72}, {156, 42, 33}}},
    [STYLE_JAVA_NATIVE] = {"Java native method", {{330, 70, 84}, {328, 36, 41}}},
    [STYLE_STUB] = {"JVM stub", {{256, 72, 83}, {256, 36, 49}}},
    [STYLE_CPP] = {"C++", {{47, 86, 73}, {41, 66, 35}}},
    [STYLE_NATIVE] = {"Native", {{4, 84, 80}, {0, 44, 47}}},
    [STYLE_KERNEL] = {"Kernel", {{27, 94, 72}, {22, 70, 43}}},
    [STYLE_FOREIGN_JIT] = {"Other JIT", {{228, 78, 82}, {230, 40, 48}}},
    [STYLE_CLASS] = {"Class", {{208, 86, 75}, {210, 58, 41}}},
    [STYLE_UNKNOWN] = {"Kind not known", {{24, 84, 77}, {18, 46, 40}}},
    [STYLE_MARKER] = {"Missing frames", {{0, 0, 72}, {0, 0, 40}}},
};

/* What is added to a style's colour. */
static const struct hsl shades[PALETTE_SHADES] = {
    {0, 0, 0}, {-3, 0, 2}, {2, 0, -2}, {1, -3, 3}, {-2, 3, -1.5},
};

static const struct {
    struct hsl unchanged, gone, added;
} changes[THEME_COUNT] = {
    [THEME_LIGHT] = {{0, 0, 90}, {216, 92, 68}, {5, 92, 68}},
    [THEME_DARK] = {{0, 0, 25}, {216, 76, 48}, {4, 70, 48}},
};

static const enum frame_style style_of_kind[FRAME_KIND_COUNT] = {
    [FRAME_UNKNOWN] = STYLE_UNKNOWN,
    [FRAME_NATIVE] = STYLE_NATIVE,
    [FRAME_KERNEL] = STYLE_KERNEL,
    [FRAME_STUB] = STYLE_STUB,
    [FRAME_JAVA] = STYLE_JAVA,
    [FRAME_INTERPRETED] = STYLE_INTERPRETED,
    [FRAME_C1] = STYLE_C1,
    [FRAME_COMPILED] = STYLE_COMPILED,
    [FRAME_INLINED] = STYLE_INLINED,
    [FRAME_JAVA_NATIVE] = STYLE_JAVA_NATIVE,
    [FRAME_CLASS] = STYLE_CLASS,
    [FRAME_MARKER] = STYLE_MARKER,
    [FRAME_FOREIGN_JIT] = STYLE_FOREIGN_JIT,
};

enum frame_style palette_style(enum frame_kind kind, const char *name)
{
    if ((kind == FRAME_NATIVE || kind == FRAME_UNKNOWN) && strstr(name, "::"))
        return STYLE_CPP;
    return kind < FRAME_KIND_COUNT ? style_of_kind[kind] : STYLE_UNKNOWN;
}

const char *palette_style_label(enum frame_style style)
{
    return styles[style].label;
}

unsigned palette_shade(const char *name)
{
    return hash_bytes(name, strlen(name)) % PALETTE_SHADES;
}

/* Red has its peak at the hue 0, green at 120 and blue at 240. */
static uint8_t channel(struct hsl colour, double peak_hue)
{
    double lightness = colour.lightness / 100;
    double reach = fmax(colour.saturation, 0) / 100 * fmin(lightness, 1 - lightness);
    double distance = fabs(remainder(colour.hue - peak_hue, 360));
    return (uint8_t)lround(255 * (lightness + reach * fmax(-1, fmin(1, (90 - distance) / 30))));
}

static struct colour colour_of(struct hsl hsl)
{
    struct colour colour;
    snprintf(colour.text, sizeof(colour.text), "#%02x%02x%02x", channel(hsl, 0), channel(hsl, 120),
             channel(hsl, 240));
    return colour;
}

struct colour palette_frame_colour(enum frame_style style, unsigned shade, enum theme theme)
{
    struct hsl colour = styles[style].colours[theme];
    colour.hue += shades[shade].hue;
    colour.saturation += shades[shade].saturation;
    colour.lightness += shades[shade].lightness;
    return colour_of(colour);
}

struct colour palette_change_colour(int step, enum theme theme)
{
    double strength = (double)abs(step) / PALETTE_CHANGE_STEPS;
    double unchanged_lightness = changes[theme].unchanged.lightness;
    struct hsl colour = step < 0 ? changes[theme].gone : changes[theme].added;
    colour.saturation *= sqrt(strength);
    colour.lightness = unchanged_lightness + (colour.lightness - unchanged_lightness) * strength;
    return colour_of(colour);
}

int palette_change_step(double share_before, double share_after)
{
    double scale = fmax(fmax(share_before, share_after), PALETTE_NOISY_SHARE);
    double change = (share_after - share_before) / scale;
    return (int)lround(change * PALETTE_CHANGE_STEPS);
}
