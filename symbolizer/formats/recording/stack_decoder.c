#include "symbolizer/formats/recording/stack_decoder.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/recording/numbered_table.h"

/* For a number in the recording, or an id in the profile, that only a lost block could give. */
#define LOST UINT32_MAX

/* A line of a function: the function's number, and the line's place among its others. */
struct site_key {
    uint32_t function;
    uint32_t place;
};

struct site {
    /* In `site_keys`, from 1. */
    uint32_t number;
    uint32_t line;
    bool has_line;
    enum frame_kind kind;
    /* The profile's frame for its latest node, if it has had one. */
    bool has_frame;
    uint32_t frame;
};

struct callee_key {
    struct site_key caller;
    uint32_t place;
};

struct owner {
    uint32_t name;
    uint32_t source_file;
};

struct node {
    struct decoded_stack stack;
    struct site_key site;
    uint32_t site_number;
};

/* A node as it is kept: a segment can have millions. */
struct stored_node {
    uint32_t stack;
    uint32_t site_number : 31;
    uint32_t damaged : 1;
};

struct stack_decoder {
    struct profile *profile;
    struct recording_content *content;
    /* Some stacks are missing, and with them the latest kinds of some sites. */
    bool has_gap;
    struct numbered_table nodes, strings, owners, functions;
    struct hash_map sites;
    VECTOR(struct site_key) site_keys;
    struct hash_map callees;
    VECTOR(struct decoded_stack) chain_ends;
    size_t next_chain;
};

struct stack_decoder *stack_decoder_new(struct profile *profile)
{
    struct stack_decoder *decoder = memory_zeroed(1, sizeof(*decoder));
    decoder->profile = profile;
    decoder->nodes = NUMBERED_TABLE_OF(struct stored_node);
    decoder->strings = NUMBERED_TABLE_OF(uint32_t);
    decoder->owners = NUMBERED_TABLE_OF(struct owner);
    decoder->functions = NUMBERED_TABLE_OF(uint32_t);
    decoder->sites = HASH_MAP_OF(struct site_key, struct site);
    decoder->callees = HASH_MAP_OF(struct callee_key, uint32_t);
    return decoder;
}

void stack_decoder_free(struct stack_decoder *decoder)
{
    if (!decoder)
        return;
    numbered_table_free(&decoder->nodes);
    numbered_table_free(&decoder->strings);
    numbered_table_free(&decoder->owners);
    numbered_table_free(&decoder->functions);
    hash_map_free(&decoder->sites);
    vector_free(&decoder->site_keys);
    hash_map_free(&decoder->callees);
    vector_free(&decoder->chain_ends);
    free(decoder);
}

static uint32_t id_of(const struct numbered_table *table, uint32_t number)
{
    const uint32_t *id = numbered_table_find(table, number);
    return id ? *id : LOST;
}

static uint32_t get(struct stack_decoder *decoder, enum recording_section section)
{
    struct cursor *column = &decoder->content->sections[section];
    uint64_t value = cursor_varint(column);
    if (value > UINT32_MAX)
        cursor_fail(column);
    return (uint32_t)value;
}

static uint32_t get_string(struct stack_decoder *decoder)
{
    uint32_t number = get(decoder, SECTION_STRING);
    if (number != RECORDING_DEFINED_HERE)
        return id_of(&decoder->strings, number);
    uint32_t length = get(decoder, SECTION_STRING_LENGTH);
    const char *text = (const char *)cursor_bytes(&decoder->content->text, length);
    bool whole = text && !memchr(text, 0, length);
    uint32_t id = whole ? string_table_add_bytes(decoder->profile->strings, text, length) : LOST;
    return *(uint32_t *)numbered_table_add(&decoder->strings) = id;
}

/* For text that a frame can do without. */
static uint32_t get_string_or_empty(struct stack_decoder *decoder)
{
    uint32_t id = get_string(decoder);
    return id == LOST ? 0 : id;
}

static struct owner get_owner(struct stack_decoder *decoder)
{
    uint32_t number = get(decoder, SECTION_FUNCTION_OWNER);
    if (number != RECORDING_DEFINED_HERE) {
        const struct owner *known = numbered_table_find(&decoder->owners, number);
        return known ? *known : (struct owner){.name = LOST};
    }
    struct owner owner = {.name = get_string(decoder)};
    owner.source_file = get_string_or_empty(decoder);
    return *(struct owner *)numbered_table_add(&decoder->owners) = owner;
}

/* Returns its number. */
static uint32_t get_function(struct stack_decoder *decoder)
{
    uint32_t number = get(decoder, SECTION_CALLEE_FUNCTION);
    if (number != RECORDING_DEFINED_HERE)
        return number;
    struct owner owner = get_owner(decoder);
    struct profile_function function = {.owner = owner.name, .source_file = owner.source_file};
    function.name = get_string(decoder);
    function.signature = get_string_or_empty(decoder);
    function.modifiers = get(decoder, SECTION_FUNCTION_MODIFIERS);
    bool named = function.owner != LOST && function.name != LOST;
    *(uint32_t *)numbered_table_add(&decoder->functions) =
        named ? profile_add_function(decoder->profile, function) : LOST;
    return (uint32_t)(decoder->functions.next_number - 1);
}

/* Twice the place, and 1 more if the entry is new. */
static uint32_t get_place(struct stack_decoder *decoder, unsigned bits)
{
    bits &= NODE_PLACE_MASK;
    return bits < NODE_PLACE_MASK ? bits : bits + get(decoder, SECTION_NODE_OVERFLOW);
}

static uint32_t get_callee(struct stack_decoder *decoder, unsigned bits, struct site_key caller)
{
    uint32_t code = get_place(decoder, bits);
    struct callee_key key = {caller, code >> 1};
    if (!(code & 1)) {
        const uint32_t *known = hash_map_find(&decoder->callees, &key);
        return known ? *known : LOST;
    }
    uint32_t function = get_function(decoder);
    if (caller.function != LOST)
        *(uint32_t *)hash_map_put(&decoder->callees, &key, NULL) = function;
    return function;
}

static struct site *put_site(struct stack_decoder *decoder, const struct site_key *key)
{
    struct site *site = hash_map_put(&decoder->sites, key, NULL);
    if (!site->number) {
        vector_push(&decoder->site_keys, *key);
        site->number = (uint32_t)decoder->site_keys.count;
    }
    return site;
}

static struct site *get_site(struct stack_decoder *decoder, unsigned bits, struct site_key *key)
{
    uint32_t code = get_place(decoder, bits);
    key->place = code >> 1;
    if (!(code & 1))
        return put_site(decoder, key);
    struct site site = {.has_line = true};
    if (key->place) {
        const struct site *first =
            hash_map_find(&decoder->sites, &(struct site_key){key->function, 0});
        site.has_line = first && first->has_line;
        site.line = first ? first->line : 0;
    }
    site.line += (uint32_t)cursor_zigzag(&decoder->content->sections[SECTION_SITE_LINE]);
    struct site *stored = put_site(decoder, key);
    site.number = stored->number;
    *stored = site;
    return stored;
}

static enum frame_kind get_kind(struct stack_decoder *decoder, enum node_tier tier,
                                struct site *site)
{
    if (tier == NODE_SAME_KIND)
        return decoder->has_gap && frame_kind_is_java(site->kind) ? FRAME_JAVA : site->kind;
    uint32_t kind = tier == NODE_INLINED ? FRAME_INLINED : FRAME_INTERPRETED;
    if (tier == NODE_OTHER_KIND)
        kind = get(decoder, SECTION_NODE_KIND);
    site->kind = kind < FRAME_KIND_COUNT ? kind : FRAME_UNKNOWN;
    return site->kind;
}

/* One marker stands for a whole run of lost frames. */
static struct decoded_stack add_marker(struct profile *profile, uint32_t parent)
{
    uint32_t marker = profile_add_named_frame(profile, DAMAGE_MARKER, FRAME_MARKER);
    bool marked = parent && profile->stacks.items[parent].frame == marker;
    return (struct decoded_stack){marked ? parent : profile_add_stack(profile, parent, marker),
                                  true};
}

static struct node get_node(struct stack_decoder *decoder, struct node parent)
{
    struct profile *profile = decoder->profile;
    unsigned bits = cursor_u8(&decoder->content->sections[SECTION_NODE]);
    struct node node = {.site.function = get_callee(decoder, bits, parent.site)};
    struct site *site = get_site(decoder, bits >> NODE_SITE_SHIFT, &node.site);
    node.site_number = site->number;
    struct profile_frame frame = {
        .function = id_of(&decoder->functions, node.site.function),
        .line = site->has_line ? site->line : 0,
        .kind = get_kind(decoder, bits >> NODE_TIER_SHIFT, site),
    };
    /* Without its kind, a method would pass for a native function, and lose its class. */
    if (frame.function == LOST || (decoder->has_gap && frame.kind == FRAME_UNKNOWN)) {
        node.stack = add_marker(profile, parent.stack.id);
        return node;
    }
    if (!site->has_frame || memcmp(&profile->frames.items[site->frame], &frame, sizeof(frame)) != 0)
        site->frame = profile_add_frame(profile, frame);
    site->has_frame = true;
    node.stack.id = profile_add_stack(profile, parent.stack.id, site->frame);
    node.stack.damaged = parent.stack.damaged;
    return node;
}

static struct node find_node(struct stack_decoder *decoder, uint32_t number)
{
    if (number == PROFILE_EMPTY_STACK)
        return (struct node){0};
    const struct stored_node *known = numbered_table_find(&decoder->nodes, number);
    if (!known)
        return (struct node){.stack = add_marker(decoder->profile, PROFILE_EMPTY_STACK),
                             .site.function = LOST};
    return (struct node){{known->stack, known->damaged},
                         decoder->site_keys.items[known->site_number - 1],
                         known->site_number};
}

void stack_decoder_read(struct stack_decoder *decoder, struct recording_content *content)
{
    decoder->content = content;
    decoder->chain_ends.count = decoder->next_chain = 0;
    struct numbered_table *tables[] = {&decoder->nodes, &decoder->strings, &decoder->owners,
                                       &decoder->functions};
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
        if (!numbered_table_skip_to(tables[i], get(decoder, SECTION_STACK_HEAD))) {
            cursor_fail(&content->sections[SECTION_STACK_HEAD]);
            return;
        }
    }
    decoder->has_gap = decoder->nodes.next_number != decoder->nodes.count + 1;

    struct cursor *lengths = &content->sections[SECTION_CHAIN_LENGTH];
    while (cursor_left(lengths)) {
        struct node node = find_node(decoder, get(decoder, SECTION_CHAIN_PARENT));
        uint32_t length = get(decoder, SECTION_CHAIN_LENGTH);
        if (!length || length > cursor_left(&content->sections[SECTION_NODE])) {
            cursor_fail(lengths);
            return;
        }
        while (length--) {
            node = get_node(decoder, node);
            *(struct stored_node *)numbered_table_add(&decoder->nodes) =
                (struct stored_node){node.stack.id, node.site_number, node.stack.damaged};
        }
        vector_push(&decoder->chain_ends, node.stack);
    }
}

struct decoded_stack stack_decoder_next(struct stack_decoder *decoder, struct cursor *column)
{
    uint64_t code = cursor_varint(column);
    uint64_t value = code >> 1;
    if (code & 1 && value <= UINT32_MAX)
        return find_node(decoder, (uint32_t)value).stack;
    if (value >= decoder->chain_ends.count - decoder->next_chain) {
        cursor_fail(column);
        return (struct decoded_stack){0};
    }
    decoder->next_chain += value + 1;
    return decoder->chain_ends.items[decoder->next_chain - 1];
}
