#include "symbolizer/output/text_figures.h"
#include "symbolizer/output/text_formats.h"

#include <string.h>

/* Every name as a line holds it, ready to be copied: the output can be gigabytes. */
struct spellings {
    struct buffer text;
    /* By name id, and one more for the end of the last. */
    VECTOR(size_t) starts;
};

/* Each ends in `;`. The format has no escapes, so a `;` inside a name is written as `|`. */
static struct spellings spell_names(const struct string_table *names)
{
    struct spellings spellings = {0};
    vector_push(&spellings.starts, 0);
    for (uint32_t id = 0; id < string_table_count(names); id++) {
        for (const char *at = string_table_text(names, id); *at; at++)
            buffer_add_u8(&spellings.text, *at == ';' ? '|' : (uint8_t)*at);
        buffer_add_u8(&spellings.text, ';');
        vector_push(&spellings.starts, spellings.text.count);
    }
    return spellings;
}

/* `path` must not be empty. */
static void add_path(struct buffer *line, const struct spellings *spellings,
                     const named_frames *path)
{
    const size_t *starts = spellings->starts.items;
    size_t size = 0;
    for (size_t i = 0; i < path->count; i++)
        size += starts[path->items[i].name + 1] - starts[path->items[i].name];
    uint8_t *at = buffer_extend(line, size);
    for (size_t i = 0; i < path->count; i++) {
        uint32_t name = path->items[i].name;
        at = mempcpy(at, spellings->text.items + starts[name], starts[name + 1] - starts[name]);
    }
    line->count--;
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
    struct spellings spellings = spell_names(report->names);
    named_frames path = {0};
    struct buffer line = {0};
    for (size_t i = 0; i < totals.stacks.count && !ferror(out); i++) {
        const struct stack_total *stack = &totals.stacks.items[i];
        stack_totals_path(&totals, stack, report->options->reverse, &path);
        line.count = 0;
        add_path(&line, &spellings, &path);
        if (report->base.profile)
            add_value(&line, &totals, stack->base);
        add_value(&line, &totals, stack->tally);
        buffer_add_u8(&line, '\n');
        fwrite(line.items, 1, line.count, out);
    }
    buffer_free(&spellings.text);
    vector_free(&spellings.starts);
    buffer_free(&line);
    vector_free(&path);
    stack_totals_free(&totals);
    return 0;
}
