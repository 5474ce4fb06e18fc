#include "symbolizer/views/viewer/page_data.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/views/viewer/page_header.h"

#include <string.h>

/* Adds a column of `count` values, each of which is `value` for an index `i`. */
#define add_column(out, count, value)        \
    do {                                     \
        buffer_add_varint(out, count);       \
        for (size_t i = 0; i < (count); i++) \
            buffer_add_varint(out, value);   \
    } while (0)

/* A page holds only the names that it uses, whatever else `report->names` has met. */
struct name_list {
    const struct report *report;
    page_names texts;
    /* By id in `report->names`: one more than the index in `texts`. */
    VECTOR(uint32_t) places;
};

static uint32_t place_of(struct name_list *names, uint32_t name)
{
    vector_extend(&names->places, (size_t)name + 1);
    if (!names->places.items[name]) {
        vector_push(&names->texts, name ? report_name(names->report, name) : "[unknown]");
        names->places.items[name] = (uint32_t)names->texts.count;
    }
    return names->places.items[name] - 1;
}

struct stack_columns {
    struct buffer steps_up;
    struct buffer frames;
    uint32_t count;
    uint32_t depth;
    struct hash_map *numbers;
};

static void add_stack(void *context, uint32_t node, uint32_t frame, uint32_t depth)
{
    struct stack_columns *columns = context;
    buffer_add_varint(&columns->steps_up, columns->depth + 1 - depth);
    buffer_add_varint(&columns->frames, frame);
    columns->depth = depth;
    columns->count++;
    uint32_t *number = hash_map_find(columns->numbers, &node);
    if (number)
        *number = columns->count;
}

static void move_column(struct buffer *out, uint32_t count, struct buffer *values)
{
    buffer_add_varint(out, count);
    buffer_add(out, values->items, values->count);
    buffer_free(values);
}

/* Returns a map from the stack of each series to its number in preorder. */
static struct hash_map add_stacks(struct buffer *out, const struct sample_table *table)
{
    struct hash_map numbers = HASH_MAP_OF(uint32_t, uint32_t);
    for (size_t i = 0; i < table->series.count; i++)
        hash_map_put(&numbers, &table->series.items[i].stack, NULL);
    struct stack_columns columns = {.numbers = &numbers};
    stack_tree_visit(table->stacks, add_stack, &columns);
    move_column(out, columns.count, &columns.steps_up);
    move_column(out, columns.count, &columns.frames);
    return numbers;
}

struct series_place {
    uint32_t stack_number;
    uint32_t series;
    uint32_t cell_count;
};

static int compare_pairs(uint32_t a_major, uint32_t a_minor, uint32_t b_major, uint32_t b_minor)
{
    uint64_t a = (uint64_t)a_major << 32 | a_minor, b = (uint64_t)b_major << 32 | b_minor;
    return (a > b) - (a < b);
}

static int compare_places(const void *left, const void *right)
{
    const struct series_place *a = left, *b = right;
    return compare_pairs(a->stack_number, a->series, b->stack_number, b->series);
}

static int compare_cells(const void *left, const void *right)
{
    const struct table_cell *a = left, *b = right;
    return compare_pairs(a->series, a->bucket, b->series, b->bucket);
}

/* Leaves the cells with their series' new numbers. */
static void add_series(struct buffer *out, struct sample_table *table,
                       const struct hash_map *stack_numbers, struct name_list *names)
{
    const struct table_series *series = table->series.items;
    size_t count = table->series.count;
    struct series_place *places = memory_zeroed(count, sizeof(*places));
    for (uint32_t id = 0; id < count; id++) {
        const uint32_t *number = hash_map_find(stack_numbers, &series[id].stack);
        places[id] = (struct series_place){*number, id, 0};
    }
    qsort(places, count, sizeof(*places), compare_places);

    uint32_t *numbers = memory_zeroed(count, sizeof(*numbers));
    for (uint32_t number = 0; number < count; number++)
        numbers[places[number].series] = number;
    for (size_t i = 0; i < table->cells.count; i++) {
        struct table_cell *cell = &table->cells.items[i];
        cell->series = numbers[cell->series];
        places[cell->series].cell_count++;
    }
    add_column(out, count, places[i].stack_number - (i ? places[i - 1].stack_number : 0));
    add_column(out, count, series[places[i].series].thread);
    add_column(out, count, series[places[i].series].event);
    add_column(out, count, series[places[i].series].state);
    add_column(out, count, series[places[i].series].is_base);
    add_column(out, count, places[i].cell_count);
    for (size_t key = 0; key < table->tag_keys.count; key++)
        add_column(out, count, place_of(names, series[places[i].series].tags[key]));
    free(numbers);
    free(places);
}

static void add_amount(struct buffer *out, double amount)
{
    if (amount >= 0 && amount < 0x1p52 && amount == (double)(uint64_t)amount) {
        buffer_add_varint(out, (uint64_t)amount + 1);
        return;
    }
    uint64_t bits;
    memcpy(&bits, &amount, sizeof(bits));
    buffer_add_varint(out, 0);
    buffer_add_little_endian(out, bits, sizeof(bits));
}

static void add_cells(struct buffer *out, struct sample_table *table)
{
    vector_sort(&table->cells, compare_cells);
    const struct table_cell *cells = table->cells.items;
    size_t count = table->cells.count;
    add_column(out, count,
               cells[i].bucket -
                   (i && cells[i - 1].series == cells[i].series ? cells[i - 1].bucket : 0));
    buffer_add_varint(out, count);
    for (size_t i = 0; i < count; i++)
        add_amount(out, cells[i].tally.count);
    buffer_add_varint(out, count);
    for (size_t i = 0; i < count; i++)
        add_amount(out, (double)cells[i].tally.weight);
}

void page_data_add(struct buffer *out, const struct report *report, struct sample_table *table,
                   const char *view, const char *members)
{
    struct name_list names = {.report = report};
    struct buffer named = {0};
    add_column(&named, table->threads.count, place_of(&names, table->threads.items[i].name));
    add_column(&named, table->threads.count, place_of(&names, table->threads.items[i].process));
    add_column(&named, table->frames.count, place_of(&names, table->frames.items[i].name));
    add_column(&named, table->frames.count, table->frames.items[i].style);
    for (size_t i = 0; i < table->series.count; i++) {
        for (size_t key = 0; key < table->tag_keys.count; key++)
            place_of(&names, table->series.items[i].tags[key]);
    }

    struct buffer header = {0};
    page_header_add(&header, report, table, view, members, &names.texts);
    buffer_add_varint(out, header.count);
    buffer_add(out, header.items, header.count);
    add_column(out, names.texts.count, palette_shade(names.texts.items[i]));
    buffer_add(out, named.items, named.count);

    struct hash_map stack_numbers = add_stacks(out, table);
    add_series(out, table, &stack_numbers, &names);
    add_cells(out, table);

    hash_map_free(&stack_numbers);
    buffer_free(&header);
    buffer_free(&named);
    vector_free(&names.texts);
    vector_free(&names.places);
}
