#include "symbolizer/formats/collapsed/collapsed.h"

#include "symbolizer/base/thread.h"
#include "symbolizer/report/text_figures.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 20 };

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
static void add_path(struct buffer *line, const struct spellings *spellings, const name_path *path)
{
    const size_t *starts = spellings->starts.items;
    size_t size = 0;
    for (size_t i = 0; i < path->count; i++)
        size += starts[path->items[i] + 1] - starts[path->items[i]];
    uint8_t *at = buffer_extend(line, size);
    for (size_t i = 0; i < path->count; i++) {
        uint32_t name = path->items[i];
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

struct formatter {
    const struct report *report;
    struct stack_totals totals;
    struct spellings spellings;
    size_t next_stack;
    name_path path;
    struct buffer piece;
};

/* Leaves the next lines in `piece`; none at the end. */
static void *format_piece(void *argument)
{
    struct formatter *formatter = argument;
    const struct stack_totals *totals = &formatter->totals;
    struct buffer *piece = &formatter->piece;
    piece->count = 0;
    while (formatter->next_stack < totals->stacks.count && piece->count < PIECE_BYTES) {
        const struct stack_total *stack = &totals->stacks.items[formatter->next_stack++];
        stack_totals_path(totals, stack, formatter->report->options->reverse, &formatter->path);
        add_path(piece, &formatter->spellings, &formatter->path);
        if (formatter->report->base.profile)
            add_value(piece, totals, stack->base);
        add_value(piece, totals, stack->tally);
        buffer_add_u8(piece, '\n');
    }
    return NULL;
}

/* Writing takes as long as formatting, so another thread formats the next piece meanwhile. */
static void write_pieces(struct formatter *formatter, FILE *out)
{
    struct buffer spare = {0};
    format_piece(formatter);
    while (formatter->piece.count && !ferror(out)) {
        struct buffer ready = formatter->piece;
        formatter->piece = spare;
        pthread_t thread;
        bool has_help = ready.count >= PIECE_BYTES &&
                        thread_start(&thread, "asprof-format", format_piece, formatter, NULL) == 0;
        fwrite(ready.items, 1, ready.count, out);
        if (has_help)
            pthread_join(thread, NULL);
        else
            format_piece(formatter);
        spare = ready;
    }
    buffer_free(&spare);
}

int collapsed_write(const struct report *report, FILE *out, struct error *error)
{
    struct formatter formatter = {.report = report};
    /* A last frame would keep the two sides from pairing, or become the root. */
    enum stack_marks marks =
        report->base.profile || report->options->reverse ? MARKS_IN_NAMES : MARKS_AT_END;
    int result = stack_totals_build(report, marks, &formatter.totals, error);
    if (result)
        return result;
    formatter.spellings = spell_names(report->names);
    write_pieces(&formatter, out);
    buffer_free(&formatter.spellings.text);
    vector_free(&formatter.spellings.starts);
    vector_free(&formatter.path);
    buffer_free(&formatter.piece);
    stack_totals_free(&formatter.totals);
    return 0;
}
