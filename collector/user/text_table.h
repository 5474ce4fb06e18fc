/* Aligned columns for a terminal. Cells may hold text from a target: it is made printable. */
#pragma once

#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <stdio.h>

struct text_table {
    size_t column_count;
    /* Row by row, from the titles on. */
    VECTOR(char *) cells;
};

struct text_table text_table_begin(const char *const *titles, size_t column_count);
void text_table_free(struct text_table *table);

/* Fills the next cell. */
void text_table_add(struct text_table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void text_table_print(const struct text_table *table, FILE *out);

static inline bool text_table_has_rows(const struct text_table *table)
{
    return table->cells.count > table->column_count;
}
