#include "collector/user/text_table.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

/* A longer cell pushes the rest of its own row aside, and no other. */
enum { WIDEST_COLUMN = 60 };

struct text_table text_table_begin(const char *const *titles, size_t column_count)
{
    struct text_table table = {.column_count = column_count};
    for (size_t i = 0; i < column_count; i++)
        text_table_add(&table, "%s", titles[i]);
    return table;
}

void text_table_free(struct text_table *table)
{
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i]);
    vector_free(&table->cells);
}

void text_table_add(struct text_table *table, const char *format, ...)
{
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    struct buffer printable = {0};
    text_add_printable(&printable, text);
    vector_push(&table->cells, memory_copy_text(buffer_text(&printable)));
    buffer_free(&printable);
}

static int count_characters(const char *text)
{
    int count = 0;
    for (const char *end = text + strlen(text); text < end; count++)
        text_next_character(&text, end);
    return count;
}

void text_table_print(const struct text_table *table, FILE *out)
{
    int *widths = memory_zeroed(table->column_count, sizeof(*widths));
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = count_characters(table->cells.items[i]);
        if (width > widths[i % table->column_count] && width <= WIDEST_COLUMN)
            widths[i % table->column_count] = width;
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        int padding = widths[i % table->column_count] - count_characters(cell);
        if ((i + 1) % table->column_count)
            fprintf(out, "%s%*s  ", cell, padding > 0 ? padding : 0, "");
        else
            fprintf(out, "%s\n", cell);
    }
    free(widths);
}
