#include "symbolizer/views/svg.h"

#include "symbolizer/base/text.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/report/text_figures.h"
#include "symbolizer/views/viewer/flame_layout.h"
#include "symbolizer/views/viewer/markup.h"
#include "symbolizer/views/viewer/page_header.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* In pixels. */
enum {
    PICTURE_WIDTH = 1400,
    MARGIN = 14,
    GRAPH_WIDTH = PICTURE_WIDTH - 2 * MARGIN,
    HEADING_HEIGHT = 58,
    LEGEND_HEIGHT = 36,
    ROW_HEIGHT = 17,
    LABEL_PADDING = 3,
};
/* Of a monospaced font at 11 pixels: the one kind whose widths are known without the font. */
#define CHARACTER_WIDTH 6.65
#define NARROWEST_BOX 0.2

struct picture {
    const struct report *report;
    FILE *out;
    /* What is yet to go to `out`. */
    struct buffer text;
    struct flame_box root;
    uint32_t rows;
    bool has_style[STYLE_COUNT];
    const char *unit;
};

/* What follows the package of a Java method; all of any other name. */
static const char *without_package(const char *name)
{
    const char *part = name;
    while (islower((unsigned char)*part)) {
        part += strcspn(part, "./:( ");
        if (*part != '.' && *part != '/')
            return name;
        part++;
    }
    return isupper((unsigned char)*part) && strpbrk(part, "./") ? part : name;
}

/* How many bytes of `text` fit in `columns`. East Asian characters and emoji take two. */
static size_t fitting_length(const char *text, double columns)
{
    const char *end = text + strlen(text), *fitted = text;
    for (const char *at = text; at < end; fitted = at) {
        columns -= text_next_character(&at, end) < 0x2e80 ? 1 : 2;
        if (columns < 0)
            break;
    }
    return (size_t)(fitted - text);
}

/* A name that does not fit loses its package first, and then its end. */
static void add_label(struct buffer *out, const char *name, double x, uint32_t y, double width)
{
    double columns = (width - 2 * LABEL_PADDING) / CHARACTER_WIDTH;
    if (columns < 3)
        return;
    if (name[fitting_length(name, columns)])
        name = without_package(name);
    struct buffer label = {0};
    if (name[fitting_length(name, columns)])
        buffer_format(&label, "%.*s…", (int)fitting_length(name, columns - 1), name);
    else
        buffer_add_text(&label, name);
    buffer_format(out, "<text x=\"%.1f\" y=\"%u\">", x + LABEL_PADDING, y + 12);
    markup_add_text(out, buffer_text(&label));
    buffer_add_text(out, "</text>");
    buffer_free(&label);
}

static void flush_text(struct picture *picture)
{
    fwrite(picture->text.items, 1, picture->text.count, picture->out);
    picture->text.count = 0;
}

static void measure_box(void *context, const struct flame_box *box)
{
    struct picture *picture = context;
    if (!box->depth)
        picture->root = *box;
    picture->rows = box->depth + 1;
    picture->has_style[box->style] = true;
}

static void print_box(void *context, const struct flame_box *box)
{
    struct picture *picture = context;
    const struct report *report = picture->report;
    struct buffer *out = &picture->text;
    const char *name = box->depth ? report_name(report, box->name) : "all";
    double share = box->weight / picture->root.weight;
    struct colour colour = palette_frame_colour(box->style, palette_shade(name), THEME_LIGHT);

    buffer_add_text(out, "<g><title>");
    markup_add_text(out, name);
    buffer_format(out, " (%s %s, %.2f%%", figure_of_count(box->weight).text, picture->unit,
                  100 * share);
    if (report->base.profile) {
        double before = box->base_weight > 0 ? box->base_weight / picture->root.base_weight : 0;
        buffer_format(out, "; before %s, %.2f%%", figure_of_count(box->base_weight).text,
                      100 * before);
        colour = palette_change_colour(palette_change_step(before, share), THEME_LIGHT);
    }
    double x = MARGIN + GRAPH_WIDTH * box->start / picture->root.weight;
    double width = GRAPH_WIDTH * share;
    uint32_t row = report->options->reverse ? box->depth : picture->rows - 1 - box->depth;
    uint32_t y = HEADING_HEIGHT + row * ROW_HEIGHT;
    buffer_format(out,
                  ")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
                  "fill=\"%s\"/>",
                  x, y, width > 3 ? width - 0.75 : width, ROW_HEIGHT - 1, colour.text);
    add_label(out, name, x, y, width);
    buffer_add_text(out, "</g>\n");
    flush_text(picture);
}

/* Returns where the next one goes. */
static double add_legend_entry(struct picture *picture, double x, struct colour colour,
                               const char *label)
{
    uint32_t y = HEADING_HEIGHT + picture->rows * ROW_HEIGHT + 13;
    buffer_format(&picture->text,
                  "<rect x=\"%.0f\" y=\"%u\" width=\"10\" height=\"10\" rx=\"3\" fill=\"%s\"/>"
                  "<text x=\"%.0f\" y=\"%u\" fill=\"#667184\">%s</text>\n",
                  x, y, colour.text, x + 14, y + 9, label);
    return x + 26 + (double)strlen(label) * CHARACTER_WIDTH;
}

static void add_legend(struct picture *picture)
{
    static const char *const changes[] = {"Smaller share", "Unchanged", "Larger share"};
    double x = MARGIN;
    if (picture->report->base.profile) {
        for (int i = 0; i < 3; i++) {
            struct colour colour =
                palette_change_colour((i - 1) * PALETTE_CHANGE_STEPS, THEME_LIGHT);
            x = add_legend_entry(picture, x, colour, changes[i]);
        }
        return;
    }
    for (int style = STYLE_GROUP + 1; style < STYLE_COUNT; style++) {
        if (picture->has_style[style])
            x = add_legend_entry(picture, x, palette_frame_colour(style, 0, THEME_LIGHT),
                                 palette_style_label(style));
    }
}

static void add_heading(struct picture *picture, const char *title)
{
    struct buffer *out = &picture->text;
    uint32_t height = HEADING_HEIGHT + picture->rows * ROW_HEIGHT + LEGEND_HEIGHT;
    buffer_format(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" fill=\"#14201c\" font-size=\"11\" "
                  "font-family=\"Menlo,Consolas,'DejaVu Sans Mono',monospace\">\n"
                  "<style>g:hover rect{stroke:#1b2330}text{cursor:default}</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"28\" font-family=\"sans-serif\" font-size=\"17\" "
                  "font-weight=\"bold\">",
                  PICTURE_WIDTH, height, PICTURE_WIDTH, height, MARGIN);
    markup_add_text(out, title);
    buffer_format(out, "</text>\n<text x=\"%d\" y=\"46\" fill=\"#667184\">", MARGIN);
    markup_add_text(out, report_event(&picture->report->source)->title);
    buffer_format(out, ": %s %s", figure_of_count(picture->root.weight).text, picture->unit);
    struct buffer doubts = {0};
    doubts_add_summary(&doubts, picture->report, &picture->report->source);
    buffer_add_text(out, doubts.count ? "; " : "");
    markup_add_text(out, buffer_text(&doubts));
    buffer_free(&doubts);
    buffer_add_text(out, "</text>\n");
}

static void print_picture(const struct report *report, const struct sample_table *table, FILE *out)
{
    struct flame_layout *layout = flame_layout_new(
        report, table,
        fmax(report->options->minimum_width_percent / 100, NARROWEST_BOX / GRAPH_WIDTH));
    enum weight_unit unit = report_event(&report->source)->unit;
    struct picture picture = {
        .report = report,
        .out = out,
        .unit = report_shows_weight(report->options, unit) ? figure_unit_name(unit) : "samples",
    };
    flame_layout_visit(layout, measure_box, &picture);
    add_heading(&picture, page_title(report, table));
    if (picture.root.weight > 0)
        flame_layout_visit(layout, print_box, &picture);
    add_legend(&picture);
    buffer_add_text(&picture.text, "</svg>\n");
    flush_text(&picture);
    buffer_free(&picture.text);
    flame_layout_free(layout);
}

int svg_write(const struct report *report, FILE *out, struct error *error)
{
    struct sample_table table;
    int result = sample_table_build(report, TABLE_ONE_EVENT, &table, error);
    if (!result)
        print_picture(report, &table, out);
    sample_table_free(&table);
    return result;
}
