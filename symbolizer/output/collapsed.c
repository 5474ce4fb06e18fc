#include "symbolizer/output/text_figures.h"
#include "symbolizer/output/text_formats.h"

#include <string.h>

/* The format has no escapes, so a `;` in a name is written as `|`. */
static void add_name(struct buffer *line, const struct report *report, uint32_t name)
{
    size_t length = string_table_length(report->names, name);
    uint8_t *start = memcpy(buffer_extend(line, length), report_name(report, name), length);
    for (uint8_t *at = start; (at = memchr(at, ';', length - (size_t)(at - start)));)
        *at = '|';
}

static void add_value(struct buffer *line, const struct stack_totals *totals, struct tally tally)
{
    struct figure figure =
        totals->shows_weight ? figure_of_weight(tally.weight) : figure_of_count(tally.count);
    buffer_add_u8(line, ' ');
    buffer_add_text(line, figure.text);
}

int collapsed_write(const struct report *report, FILE *out, struct error *error)
{
    struct stack_totals totals;
    int result = stack_totals_build(report, &totals, error);
    if (result)
        return result;
    named_frames path = {0};
    struct buffer line = {0};
    for (size_t i = 0; i < totals.stacks.count && !ferror(out); i++) {
        const struct stack_total *stack = &totals.stacks.items[i];
        stack_totals_path(&totals, stack, report->options->reverse, &path);
        line.count = 0;
        for (size_t depth = 0; depth < path.count; depth++) {
            if (depth)
                buffer_add_u8(&line, ';');
            add_name(&line, report, path.items[depth].name);
        }
        if (report->base.profile)
            add_value(&line, &totals, stack->base);
        add_value(&line, &totals, stack->tally);
        buffer_add_u8(&line, '\n');
        fwrite(line.items, 1, line.count, out);
    }
    buffer_free(&line);
    vector_free(&path);
    stack_totals_free(&totals);
    return 0;
}
