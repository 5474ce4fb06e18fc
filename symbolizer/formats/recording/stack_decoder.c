#include "symbolizer/formats/recording/stack_decoder.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/recording/numbered_table.h"
#include "symbolizer/formats/recording/site_graph.h"
#include "symbolizer/profile/stack_batch.h"

/* For a number in the recording, or an id in the profile, that only a lost block could give. */
#define LOST UINT32_MAX

/* The function of a callee whose place was defined in a lost block. */
enum { SITE_OF_LOST = SITE_ROOT + 1 };

/* Enough to overlap cache misses, and few enough to stay in the cache. */
enum { BATCH_STACKS = 4096 };

struct owner {
    uint32_t name;
    uint32_t source_file;
};

/* A segment can have millions. */
struct node {
    /* Provisional while its block is read. */
    uint32_t stack;
    uint32_t site : 31;
    uint32_t damaged : 1;
};

struct stack_decoder {
    struct profile *profile;
    struct recording_content *content;
    /* Some stacks are missing, and with them the latest kinds of some sites. */
    bool has_gap;
    struct numbered_table nodes, strings, owners, functions;
    struct site_graph graph;
    /* From the number of a function that was defined in a lost block to its first site. */
    struct hash_map lost_functions;
    struct stack_batch batch;
    VECTOR(struct decoded_stack) chain_ends;
    size_t next_chain;
};

struct stack_decoder *stack_decoder_new(struct profile *profile)
{
    struct stack_decoder *decoder = memory_zeroed(1, sizeof(*decoder));
    decoder->profile = profile;
    decoder->nodes = NUMBERED_TABLE_OF(struct node);
    decoder->strings = NUMBERED_TABLE_OF(uint32_t);
    decoder->owners = NUMBERED_TABLE_OF(struct owner);
    decoder->functions = NUMBERED_TABLE_OF(uint32_t);
    decoder->lost_functions = HASH_MAP_OF(uint32_t, uint32_t);
    while (decoder->graph.sites.count <= SITE_OF_LOST)
        site_graph_add(&decoder->graph, LOST);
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
    site_graph_free(&decoder->graph);
    hash_map_free(&decoder->lost_functions);
    stack_batch_free(&decoder->batch);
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
    return *(uint32_t *)numbered_table_add(&decoder->strings, 1) = id;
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
    return *(struct owner *)numbered_table_add(&decoder->owners, 1) = owner;
}

static uint32_t find_function(struct stack_decoder *decoder, uint32_t number)
{
    const uint32_t *known = numbered_table_find(&decoder->functions, number);
    if (known)
        return *known;
    uint32_t *lost = hash_map_put(&decoder->lost_functions, &number, NULL);
    if (*lost == SITE_NONE)
        *lost = site_graph_add(&decoder->graph, LOST);
    return *lost;
}

/* Returns its first site. */
static uint32_t get_function(struct stack_decoder *decoder)
{
    uint32_t number = get(decoder, SECTION_CALLEE_FUNCTION);
    if (number != RECORDING_DEFINED_HERE)
        return find_function(decoder, number);
    struct owner owner = get_owner(decoder);
    struct profile_function function = {.owner = owner.name, .source_file = owner.source_file};
    function.name = get_string(decoder);
    function.signature = get_string_or_empty(decoder);
    function.modifiers = get(decoder, SECTION_FUNCTION_MODIFIERS);
    bool named = function.owner != LOST && function.name != LOST;
    uint32_t id = named ? profile_add_function(decoder->profile, function) : LOST;
    return *(uint32_t *)numbered_table_add(&decoder->functions, 1) =
               site_graph_add(&decoder->graph, id);
}

/* Twice the place, and 1 more if the entry is new. */
static uint32_t get_place(struct stack_decoder *decoder, unsigned bits)
{
    bits &= NODE_PLACE_MASK;
    return bits < NODE_PLACE_MASK ? bits : bits + get(decoder, SECTION_NODE_OVERFLOW);
}

/* Returns the function's first site. */
static uint32_t get_callee(struct stack_decoder *decoder, unsigned bits, uint32_t caller)
{
    uint32_t code = get_place(decoder, bits);
    if (!(code & 1))
        return *site_graph_place(&decoder->graph, caller, SITE_CALLEES, code >> 1) ?: SITE_OF_LOST;
    uint32_t first = get_function(decoder);
    if (caller != SITE_OF_LOST)
        *site_graph_place(&decoder->graph, caller, SITE_CALLEES, code >> 1) = first;
    return first;
}

static uint32_t find_site(struct site_graph *graph, uint32_t first, uint32_t place)
{
    if (!place || first == SITE_OF_LOST)
        return first;
    uint32_t site = *site_graph_place(graph, first, SITE_LINES, place - 1);
    if (site == SITE_NONE) {
        site = site_graph_add(graph, graph->sites.items[first].function);
        *site_graph_place(graph, first, SITE_LINES, place - 1) = site;
    }
    return site;
}

static uint32_t get_site(struct stack_decoder *decoder, unsigned bits, uint32_t first)
{
    uint32_t code = get_place(decoder, bits), place = code >> 1;
    uint32_t number = find_site(&decoder->graph, first, place);
    if (!(code & 1))
        return number;
    struct site *sites = decoder->graph.sites.items, *site = &sites[number];
    site->has_line = !place || sites[first].has_line;
    site->line = (place ? sites[first].line : 0) +
                 (uint32_t)cursor_zigzag(&decoder->content->sections[SECTION_SITE_LINE]);
    site->kind = FRAME_UNKNOWN;
    return number;
}

static enum frame_kind get_kind(struct stack_decoder *decoder, enum node_tier tier,
                                struct site *site)
{
    if (tier == NODE_SAME_KIND)
        return decoder->has_gap && frame_kind_is_java(site->kind) ? FRAME_JAVA : site->kind;
    uint32_t kind = tier == NODE_INLINED ? FRAME_INLINED : FRAME_INTERPRETED;
    if (tier == NODE_OTHER_KIND)
        kind = get(decoder, SECTION_NODE_KIND);
    site->kind = kind < FRAME_KIND_COUNT ? (uint8_t)kind : FRAME_UNKNOWN;
    return site->kind;
}

static uint32_t marker_frame(struct profile *profile)
{
    return profile_add_named_frame(profile, DAMAGE_MARKER, FRAME_MARKER);
}

/* One marker stands for a whole run of lost frames. */
static struct node add_marker(struct stack_decoder *decoder, uint32_t parent, uint32_t site)
{
    uint32_t marker = marker_frame(decoder->profile);
    bool marked = parent && stack_batch_leaf_frame(&decoder->batch, parent) == marker;
    return (struct node){marked ? parent : stack_batch_add(&decoder->batch, parent, marker), site,
                         true};
}

/* The sites of a function share a frame that has no line. */
static uint32_t find_frame(struct profile *profile, struct site *first, struct site *site,
                           enum frame_kind kind)
{
    struct profile_frame frame = {site->function, site->has_line ? site->line : 0, kind};
    frame = profile_blur_frame(profile, frame);
    struct site *keeper = frame.line ? site : first;
    if (!keeper->has_frame || keeper->frame_kind != frame.kind ||
        keeper->frame_line != frame.line) {
        keeper->frame = profile_stand_in(profile, profile_add_frame(profile, frame));
        keeper->frame_line = frame.line;
        keeper->frame_kind = (uint8_t)frame.kind;
        keeper->has_frame = true;
    }
    return keeper->frame;
}

static struct node get_node(struct stack_decoder *decoder, struct node parent)
{
    unsigned bits = cursor_u8(&decoder->content->sections[SECTION_NODE]);
    uint32_t first = get_callee(decoder, bits, parent.site);
    uint32_t number = get_site(decoder, bits >> NODE_SITE_SHIFT, first);
    struct site *site = &decoder->graph.sites.items[number];
    enum frame_kind kind = get_kind(decoder, bits >> NODE_TIER_SHIFT, site);
    /* Without its kind, a method would pass for a native function, and lose its class. */
    if (site->function == LOST || (decoder->has_gap && kind == FRAME_UNKNOWN))
        return add_marker(decoder, parent.stack, number);
    uint32_t frame = find_frame(decoder->profile, &decoder->graph.sites.items[first], site, kind);
    return (struct node){stack_batch_add(&decoder->batch, parent.stack, frame), number,
                         parent.damaged};
}

/* NULL if it was lost. */
static const struct node *find_node(struct stack_decoder *decoder, uint32_t number)
{
    static const struct node empty = {PROFILE_EMPTY_STACK, SITE_ROOT, false};
    return number == PROFILE_EMPTY_STACK ? &empty : numbered_table_find(&decoder->nodes, number);
}

static void read_chains(struct stack_decoder *decoder)
{
    struct cursor *sections = decoder->content->sections;
    while (cursor_left(&sections[SECTION_CHAIN_LENGTH])) {
        const struct node *parent = find_node(decoder, get(decoder, SECTION_CHAIN_PARENT));
        struct node node =
            parent ? *parent : add_marker(decoder, PROFILE_EMPTY_STACK, SITE_OF_LOST);
        uint32_t length = get(decoder, SECTION_CHAIN_LENGTH);
        if (!length || length > cursor_left(&sections[SECTION_NODE])) {
            cursor_fail(&sections[SECTION_CHAIN_LENGTH]);
            return;
        }
        struct node *chain = numbered_table_add(&decoder->nodes, length);
        for (uint32_t i = 0; i < length; i++)
            chain[i] = node = get_node(decoder, node);
        vector_push(&decoder->chain_ends, (struct decoded_stack){node.stack, node.damaged});
        if (decoder->batch.stacks.count >= BATCH_STACKS)
            return;
    }
}

/* Reads some whole chains. */
static void read_batch(struct stack_decoder *decoder)
{
    struct stack_batch *batch = &decoder->batch;
    size_t nodes_before = decoder->nodes.count, chains_before = decoder->chain_ends.count;
    stack_batch_begin(batch, decoder->profile);
    read_chains(decoder);
    stack_batch_end(batch);
    size_t count = decoder->nodes.count - nodes_before;
    struct node *nodes = numbered_table_newest(&decoder->nodes, count);
    for (size_t i = 0; i < count; i++)
        nodes[i].stack = stack_batch_final_id(batch, nodes[i].stack);
    struct decoded_stack *ends = decoder->chain_ends.items;
    for (size_t i = chains_before; i < decoder->chain_ends.count; i++)
        ends[i].id = stack_batch_final_id(batch, ends[i].id);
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

    while (cursor_left(&content->sections[SECTION_CHAIN_LENGTH]))
        read_batch(decoder);
}

static struct decoded_stack find_stack(struct stack_decoder *decoder, uint32_t number)
{
    const struct node *node = find_node(decoder, number);
    if (node)
        return (struct decoded_stack){node->stack, node->damaged};
    uint32_t marker = marker_frame(decoder->profile);
    return (struct decoded_stack){profile_add_stack(decoder->profile, PROFILE_EMPTY_STACK, marker),
                                  true};
}

struct decoded_stack stack_decoder_next(struct stack_decoder *decoder, struct cursor *column)
{
    uint64_t code = cursor_varint(column);
    uint64_t value = code >> 1;
    if (code & 1 && value <= UINT32_MAX)
        return find_stack(decoder, (uint32_t)value);
    if (value >= decoder->chain_ends.count - decoder->next_chain) {
        cursor_fail(column);
        return (struct decoded_stack){0};
    }
    decoder->next_chain += value + 1;
    return decoder->chain_ends.items[decoder->next_chain - 1];
}
