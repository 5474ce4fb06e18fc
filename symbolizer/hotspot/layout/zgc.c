#include "symbolizer/hotspot/layout/zgc.h"

#include <sys/param.h>

enum {
    WORD = 8,
    GRANULE_SHIFT = 21,
    /* A generational reference has one of four bits from here on set. Which, as a number, has a bit
     * for each generation that flips whenever that generation starts moving objects. */
    LOWEST_COLOR_BIT = 12,
    COLOR_MASK = 0xf << LOWEST_COLOR_BIT,
    HEAP_SEARCH_WORDS = 2048,
    /* An entry of a forwarding table: 1 bit for being in use, the new offset, the old index. */
    ENTRY_OFFSET_BITS = 45,
    PROBE_LIMIT = 64,
};

/* JDK 21 has two ZGCs, and spells the fields of the older with an X. */
static enum field field_of(const struct zgc *zgc, enum field field)
{
    return field - FIELD_Z_GLOBALS + zgc->first_field;
}

static uint64_t offset_of(const struct zgc *zgc, enum field field)
{
    return jvm_value(zgc->jvm, field_of(zgc, field));
}

/* A generation is not exported. It starts with its number, a pointer, a pointer to the heap's page
 * table, and the size and address of its map. */
static void search_generations(struct zgc *zgc, uint64_t heap)
{
    uint64_t words[HEAP_SEARCH_WORDS], pages = heap + offset_of(zgc, FIELD_Z_PAGES);
    size_t count = MIN(offset_of(zgc, FIELD_Z_HEAP_BYTES) / WORD, HEAP_SEARCH_WORDS);
    uint64_t granules = (zgc->offset_mask + 1) >> GRANULE_SHIFT;
    if (!jvm_read(zgc->jvm, heap, words, count * WORD))
        return;
    for (size_t i = 2; i + 2 < count; i++)
        if (words[i] == pages && words[i + 1] - 1 < granules && (uint8_t)words[i - 2] < 2)
            zgc->forwarding_maps[(uint8_t)words[i - 2]] = words[i + 2];
}

void zgc_init(struct zgc *zgc, struct jvm *jvm, bool generational)
{
    bool spelled_x = !generational && jvm_has(jvm, FIELD_X_GLOBALS);
    *zgc = (struct zgc){jvm, generational,
                        .first_field = spelled_x ? FIELD_X_GLOBALS : FIELD_Z_GLOBALS};
    uint64_t globals = jvm_static(jvm, field_of(zgc, FIELD_Z_GLOBALS));
    uint64_t heap = jvm_static(jvm, FIELD_HEAP) + offset_of(zgc, FIELD_Z_HEAP);
    zgc->stale_mask_address = jvm_field(jvm, globals, field_of(zgc, FIELD_Z_STALE_MASK));
    zgc->offset_mask = jvm_word(jvm, jvm_field(jvm, globals, field_of(zgc, FIELD_Z_OFFSET_MASK)));
    if (generational)
        search_generations(zgc, heap);
    else if (jvm_has(jvm, field_of(zgc, FIELD_Z_MAP)))
        zgc->forwarding_maps[0] = jvm_word(jvm, heap + offset_of(zgc, FIELD_Z_MAP) + WORD);
}

/* Thomas Wang's hash of 32 bits, by which ZGC places its entries. */
static uint32_t hash_index(uint32_t key)
{
    key = ~key + (key << 15);
    key ^= key >> 12;
    key *= 5;
    key ^= key >> 4;
    key *= 2057;
    return key ^ (key >> 16);
}

/* Where the object at `address` has moved to, or 0. */
static uint64_t look_up(const struct zgc *zgc, uint64_t map, uint64_t address)
{
    struct jvm *jvm = zgc->jvm;
    uint64_t offset = address & zgc->offset_mask;
    uint64_t table = map ? jvm_word(jvm, map + (offset >> GRANULE_SHIFT) * WORD) : 0;
    if (!table)
        return 0;
    uint64_t page = jvm_word(jvm, table + offset_of(zgc, FIELD_Z_TABLE_PAGE));
    uint64_t shift = jvm_word(jvm, table + offset_of(zgc, FIELD_Z_TABLE_SHIFT));
    uint64_t length = jvm_word(jvm, table + offset_of(zgc, FIELD_Z_TABLE_LENGTH));
    uint64_t entries = table + offset_of(zgc, FIELD_Z_TABLE_BYTES);
    uint64_t index = (offset - page) >> shift % 64;
    for (uint64_t i = 0; i < PROBE_LIMIT; i++) {
        uint64_t entry = jvm_word(jvm, entries + ((hash_index(index) + i) & (length - 1)) * WORD);
        if (!(entry & 1))
            break;
        if (entry >> (1 + ENTRY_OFFSET_BITS) == index)
            return address - offset + ((entry >> 1) & ((1ULL << ENTRY_OFFSET_BITS) - 1));
    }
    return 0;
}

static unsigned color_number(uint64_t color)
{
    return __builtin_ctzll(color) - LOWEST_COLOR_BIT;
}

uint64_t zgc_resolve(const struct zgc *zgc, uint64_t reference)
{
    uint64_t stale_mask = jvm_word(zgc->jvm, zgc->stale_mask_address);
    uint64_t address = reference;
    unsigned stale_generations = (reference & stale_mask) != 0;
    if (zgc->generational) {
        uint64_t color = (reference ^ CPU_ZGC_IDLE_REMAP_BITS) & COLOR_MASK;
        uint64_t good_color = (~stale_mask ^ CPU_ZGC_IDLE_REMAP_BITS) & COLOR_MASK;
        if (!color || !good_color)
            return 0;
        address = reference >> CPU_ZGC_ADDRESS_SHIFT(color_number(color));
        stale_generations = color_number(color) ^ color_number(good_color);
    }
    for (unsigned generation = 0; generation < 2 && address; generation++) {
        uint64_t moved = stale_generations >> generation & 1
                             ? look_up(zgc, zgc->forwarding_maps[generation], address)
                             : 0;
        if (moved)
            return moved;
    }
    return address;
}

bool zgc_has_moved(const struct zgc *zgc, uint64_t from_address, uint64_t to_address)
{
    return look_up(zgc, zgc->forwarding_maps[0], from_address) == to_address ||
           look_up(zgc, zgc->forwarding_maps[1], from_address) == to_address;
}
