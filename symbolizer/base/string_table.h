/* Distinct strings, numbered from 0 in order of arrival. Number 0 is the empty string. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct string_table;

struct string_table *string_table_new(void);
void string_table_free(struct string_table *table);

/* `text` need not end in NUL. The table's copy does, and never moves. */
uint32_t string_table_add_bytes(struct string_table *table, const char *text, size_t length);
/* NULL counts as the empty string. */
uint32_t string_table_add(struct string_table *table, const char *text);

const char *string_table_text(const struct string_table *table, uint32_t id);
uint32_t string_table_count(const struct string_table *table);
