#include "symbolizer/formats/recording/recording_stacks.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/recording/recording_format.h"

#include <string.h>

/* A line of a function. */
struct site {
    /* Among the sites of its function. */
    uint32_t place;
    uint32_t callee_count;
    /* Of its latest node; FRAME_KIND_COUNT before the first. */
    uint32_t kind;
};

struct function_state {
    /* In the recording; 0 until it is written. */
    uint32_t number;
    uint32_t site_count;
    uint32_t first_line;
};

struct stack_encoder {
    /* Only during a take. */
    const struct profile *profile;
    struct buffer *sections;
    struct buffer *text;

    uint32_t stack_count;
    uint32_t string_count;
    uint32_t function_count;
    /* Indexed by the profile's ids. 0 stands for one that is not written yet. */
    VECTOR(uint32_t) string_numbers;
    VECTOR(uint32_t) frame_sites;
    VECTOR(struct function_state) functions;
    /* Site 0 calls the roots. */
    VECTOR(struct site) sites;
    /* From a function and a line. */
    struct hash_map site_ids;
    /* From a site and a function. */
    struct hash_map callee_places;
    /* From an owner and a source file. */
    struct hash_map owner_numbers;

    /* The last node of each chain in this block, and the first that no sample has passed. */
    VECTOR(uint32_t) chain_ends;
    size_t next_chain;
};

struct stack_encoder *stack_encoder_new(void)
{
    struct stack_encoder *encoder = memory_zeroed(1, sizeof(*encoder));
    encoder->stack_count = 1;
    vector_extend(&encoder->sites, 1);
    encoder->site_ids = HASH_MAP_OF(uint32_t[2], uint32_t);
    encoder->callee_places = HASH_MAP_OF(uint32_t[2], uint32_t);
    encoder->owner_numbers = HASH_MAP_OF(uint32_t[2], uint32_t);
    return encoder;
}

void stack_encoder_free(struct stack_encoder *encoder)
{
    if (!encoder)
        return;
    vector_free(&encoder->string_numbers);
    vector_free(&encoder->frame_sites);
    vector_free(&encoder->functions);
    vector_free(&encoder->sites);
    vector_free(&encoder->chain_ends);
    hash_map_free(&encoder->site_ids);
    hash_map_free(&encoder->callee_places);
    hash_map_free(&encoder->owner_numbers);
    free(encoder);
}

static void put(struct stack_encoder *encoder, enum recording_section section, uint64_t value)
{
    buffer_add_varint(&encoder->sections[section], value);
}

/* Returns the bits for the node's byte. An entry states its place even when it is new, so that a
 * lost block shifts no later one. */
static unsigned put_place(struct stack_encoder *encoder, uint32_t place, bool is_new)
{
    uint64_t code = (uint64_t)place << 1 | is_new;
    if (code < NODE_PLACE_MASK)
        return (unsigned)code;
    put(encoder, SECTION_NODE_OVERFLOW, code - NODE_PLACE_MASK);
    return NODE_PLACE_MASK;
}

static void put_string(struct stack_encoder *encoder, uint32_t id)
{
    uint32_t *number = &encoder->string_numbers.items[id];
    put(encoder, SECTION_STRING, *number);
    if (*number != RECORDING_DEFINED_HERE)
        return;
    *number = ++encoder->string_count;
    const char *text = profile_text(encoder->profile, id);
    put(encoder, SECTION_STRING_LENGTH, strlen(text));
    buffer_add_text(encoder->text, text);
}

static void put_owner(struct stack_encoder *encoder, const struct profile_function *function)
{
    const uint32_t key[] = {function->owner, function->source_file};
    uint32_t *number = hash_map_put(&encoder->owner_numbers, key, NULL);
    put(encoder, SECTION_FUNCTION_OWNER, *number);
    if (*number != RECORDING_DEFINED_HERE)
        return;
    *number = (uint32_t)encoder->owner_numbers.count;
    put_string(encoder, function->owner);
    put_string(encoder, function->source_file);
}

static void put_function(struct stack_encoder *encoder, uint32_t id)
{
    uint32_t *number = &encoder->functions.items[id].number;
    put(encoder, SECTION_CALLEE_FUNCTION, *number);
    if (*number != RECORDING_DEFINED_HERE)
        return;
    *number = ++encoder->function_count;
    const struct profile_function *function = &encoder->profile->functions.items[id];
    put_owner(encoder, function);
    put_string(encoder, function->name);
    put_string(encoder, function->signature);
    put(encoder, SECTION_FUNCTION_MODIFIERS, function->modifiers);
}

static unsigned put_callee(struct stack_encoder *encoder, uint32_t caller_site, uint32_t function)
{
    const uint32_t key[] = {caller_site, function};
    bool is_new;
    uint32_t *place = hash_map_put(&encoder->callee_places, key, &is_new);
    if (is_new) {
        *place = encoder->sites.items[caller_site].callee_count++;
        put_function(encoder, function);
    }
    return put_place(encoder, *place, is_new);
}

static unsigned put_site(struct stack_encoder *encoder, uint32_t frame_id)
{
    const struct profile_frame *frame = &encoder->profile->frames.items[frame_id];
    const uint32_t key[] = {frame->function, frame->line};
    bool is_new;
    uint32_t *id = hash_map_put(&encoder->site_ids, key, &is_new);
    if (is_new) {
        struct function_state *function = &encoder->functions.items[frame->function];
        buffer_add_zigzag(&encoder->sections[SECTION_SITE_LINE],
                          (int64_t)frame->line - function->first_line);
        if (!function->site_count)
            function->first_line = frame->line;
        *id = (uint32_t)encoder->sites.count;
        vector_push(&encoder->sites,
                    (struct site){.place = function->site_count++, .kind = FRAME_KIND_COUNT});
    }
    encoder->frame_sites.items[frame_id] = *id;
    return put_place(encoder, encoder->sites.items[*id].place, is_new);
}

static enum node_tier put_kind(struct stack_encoder *encoder, struct site *site, uint32_t kind)
{
    if (kind == site->kind)
        return NODE_SAME_KIND;
    site->kind = kind;
    if (kind == FRAME_INTERPRETED || kind == FRAME_INLINED)
        return kind == FRAME_INLINED ? NODE_INLINED : NODE_INTERPRETED;
    put(encoder, SECTION_NODE_KIND, kind);
    return NODE_OTHER_KIND;
}

static void put_node(struct stack_encoder *encoder, struct profile_stack node)
{
    const struct profile *profile = encoder->profile;
    const struct profile_frame *frame = &profile->frames.items[node.frame];
    const uint32_t *frame_sites = encoder->frame_sites.items;
    uint32_t caller_site = node.parent ? frame_sites[profile->stacks.items[node.parent].frame] : 0;
    unsigned bits = put_callee(encoder, caller_site, frame->function);
    bits |= put_site(encoder, node.frame) << NODE_SITE_SHIFT;
    struct site *site = &encoder->sites.items[frame_sites[node.frame]];
    bits |= put_kind(encoder, site, frame->kind) << NODE_TIER_SHIFT;
    buffer_add_u8(&encoder->sections[SECTION_NODE], (uint8_t)bits);
}

void stack_encoder_take(struct stack_encoder *encoder, const struct profile *profile,
                        struct buffer *sections, struct buffer *text)
{
    encoder->profile = profile;
    encoder->sections = sections;
    encoder->text = text;
    encoder->chain_ends.count = encoder->next_chain = 0;
    vector_extend(&encoder->string_numbers, string_table_count(profile->strings));
    vector_extend(&encoder->frame_sites, profile->frames.count);
    vector_extend(&encoder->functions, profile->functions.count);

    put(encoder, SECTION_STACK_HEAD, encoder->stack_count);
    put(encoder, SECTION_STACK_HEAD, encoder->string_count + 1);
    put(encoder, SECTION_STACK_HEAD, encoder->owner_numbers.count + 1);
    put(encoder, SECTION_STACK_HEAD, encoder->function_count + 1);

    const struct profile_stack *nodes = profile->stacks.items;
    while (encoder->stack_count < profile->stacks.count) {
        uint32_t first = encoder->stack_count;
        uint32_t end = first;
        do
            put_node(encoder, nodes[end++]);
        while (end < profile->stacks.count && nodes[end].parent == end - 1);
        put(encoder, SECTION_CHAIN_PARENT, nodes[first].parent);
        put(encoder, SECTION_CHAIN_LENGTH, end - first);
        vector_push(&encoder->chain_ends, end - 1);
        encoder->stack_count = end;
    }
}

uint64_t stack_encoder_refer(struct stack_encoder *encoder, uint32_t stack)
{
    size_t first = encoder->next_chain;
    size_t chain = first;
    while (chain < encoder->chain_ends.count && encoder->chain_ends.items[chain] < stack)
        chain++;
    if (chain == encoder->chain_ends.count || encoder->chain_ends.items[chain] != stack)
        return (uint64_t)stack << 1 | 1;
    encoder->next_chain = chain + 1;
    return (chain - first) << 1;
}
