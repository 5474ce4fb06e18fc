#include "collector/jvm/agent/map_sites.h"

#include "symbolizer/arch/instruction.h"
#include "symbolizer/arch/java_code.h"

#include <sys/param.h>

enum {
    WORD = 8,
    PROLOGUE_LIMIT_BYTES = 512,
    /* Between saving the frame pointer and lowering the stack pointer, there is room to set it. */
    PROLOGUE_GAP_BYTES = 12,
    FRAME_LIMIT_BYTES = 1 << 20,
};

/* A prologue saves the frame pointer and lowers the stack pointer, in either order. */
static uint32_t read_prologue(const struct map_place *place)
{
    const struct agent_code_record *code = &place->code->record;
    uint8_t bytes[PROLOGUE_LIMIT_BYTES];
    size_t size = MIN(sizeof(bytes), code->size);
    if (place->memory.read(place->memory.context, code->address, bytes, size))
        return 0;
    int64_t frame_bytes = CPU_HAS_LINK_REGISTER ? 0 : WORD;
    size_t end = size;
    struct instruction next;
    for (size_t at = 0; at < end && instruction_decode(bytes + at, size - at, &next);
         at += next.length) {
        bool sets_sp = next.effect == EFFECT_SET && next.operand == REGISTER_SP;
        /* With a link register, both are saved by one instruction that also lowers it. */
        bool saves_pair =
            CPU_HAS_LINK_REGISTER && sets_sp && next.amount == -2 * WORD && !frame_bytes;
        if (next.effect == EFFECT_PUSH || saves_pair) {
            frame_bytes += saves_pair ? 2 * WORD : WORD;
            end = MIN(size, at + next.length + PROLOGUE_GAP_BYTES);
        } else if (sets_sp && next.base == REGISTER_SP && next.amount < 0) {
            return next.amount > -FRAME_LIMIT_BYTES ? frame_bytes - next.amount : 0;
        } else if (sets_sp || (next.effect == EFFECT_CLOBBER && next.operand == REGISTER_SP)) {
            return 0;
        }
    }
    return end < size ? frame_bytes : 0;
}

uint32_t map_sites_frame_bytes(const struct map_place *place)
{
    if (!place->code->frame_bytes)
        place->code->frame_bytes = read_prologue(place);
    return place->code->frame_bytes;
}

bool map_sites_is_return_point(const struct map_place *place)
{
    enum mapped_kind kind = place->code->kind;
    uint8_t before[CPU_DIRECT_CALL_BYTES];
    if (kind == MAPPED_INTERPRETER || kind == MAPPED_CALL_STUB ||
        mapped_code_has_point(place->code, place->pc))
        return true;
    if (kind == MAPPED_COMPILED && place->called_java)
        return false;
    return (!place->memory.read(place->memory.context, place->pc - sizeof(before), before,
                                sizeof(before)) &&
            java_code_ends_in_call(before)) ||
           (kind == MAPPED_STUB && java_code_follows_upcall(place->memory, place->pc));
}

static int read_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct map_place *place = context;
    return place->memory.read(place->memory.context, address, out, size);
}

static bool is_described_call(void *context, uint64_t pc)
{
    return mapped_code_has_point(((const struct map_place *)context)->code, pc);
}

static enum lookahead_end look_ahead(const struct map_place *place, struct lookahead *ahead)
{
    const struct agent_code_record *record = &place->code->record;
    const struct lookahead_code code = {.start = record->address,
                                        .end = record->address + record->size,
                                        .memory = {read_code, (void *)place},
                                        .jdk = place->jdk,
                                        .is_interpreter = place->code->kind == MAPPED_INTERPRETER,
                                        .is_method = place->code->kind == MAPPED_COMPILED,
                                        .is_described_call = is_described_call};
    lookahead_run(&code, place->pc, ahead);
    return ahead->end;
}

static void add_rule(struct map_site *site, struct caller_rule rule)
{
    site->rules[site->rule_count++] = rule;
}

/* A frame ends `size` bytes above `base`, in the caller's frame pointer and the return address. */
static struct caller_rule rule_of_frame(enum register_number base, int64_t size)
{
    struct expression end = expression_plus(expression_of(base), size);
    return (struct caller_rule){expression_load(expression_plus(end, -WORD)), end,
                                expression_load(expression_plus(end, -2 * WORD)),
                                expression_of(REGISTER_COUNT)};
}

static void add_usual_frame(const struct map_place *place, struct map_site *site)
{
    uint32_t size = map_sites_frame_bytes(place);
    if (size >= 2 * WORD)
        add_rule(site, rule_of_frame(REGISTER_SP, size));
}

static void study_compiled(const struct map_place *place, struct map_site *site)
{
    struct lookahead ahead;
    bool is_described = !place->interrupted && mapped_code_has_point(place->code, place->pc);
    site->is_built = true;
    if (is_described || look_ahead(place, &ahead) == LOOKAHEAD_LOST) {
        add_usual_frame(place, site);
        return;
    }
    int64_t size = map_sites_frame_bytes(place);
    struct caller_rule rule = lookahead_frameless_caller(&ahead);
    if (ahead.end == LOOKAHEAD_USUAL_FRAME) {
        if (!size)
            return;
        rule = lookahead_caller(&ahead, lookahead_stack_word(&ahead, size - WORD), size);
        rule.fp = lookahead_stack_word(&ahead, size - 2 * WORD);
    }
    add_rule(site, rule);
    site->is_built = rule.sp.base != REGISTER_SP || rule.sp.offsets[0] >= size;
    site->may_be_call_stub = ahead.end == LOOKAHEAD_DIRECT_JUMP && rule.sp.offsets[0] <= WORD;
}

static void study_interpreter(const struct map_place *place, struct map_site *site)
{
    struct lookahead ahead;
    struct caller_rule frame = rule_of_frame(REGISTER_FP, 2 * WORD);
    struct expression fp = expression_of(REGISTER_FP);
    if (!place->called_java && look_ahead(place, &ahead) == LOOKAHEAD_FRAME_IN_USE) {
        fp = ahead.registers[REGISTER_FP];
    } else if (!place->called_java && ahead.end == LOOKAHEAD_FRAME_BEGUN) {
        site->kind = MAP_SITE_METHOD_ENTRY;
        add_rule(site, lookahead_caller_of_begun_frame(&ahead));
        return;
    } else if (!place->called_java) {
        site->rule_count = lookahead_exits(&ahead, true, site->rules);
        /* Between its last use and the instruction that ends it, a frame is still whole. */
        if (!site->rule_count || !expression_equals(site->rules[0].pc, frame.pc) ||
            !expression_equals(site->rules[0].fp, frame.fp) ||
            !lookahead_left_interpreted_frame(&ahead))
            return;
    }
    *site = (struct map_site){.kind = MAP_SITE_INTERPRETED, .rule_count = 1, .rules = {{.fp = fp}}};
}

/* These pass a call on, and never have a frame. */
static void study_passage(const struct map_place *place, struct map_site *site)
{
    struct lookahead ahead;
    bool is_adapter = place->code->kind == MAPPED_ADAPTER;
    if (look_ahead(place, &ahead) == LOOKAHEAD_LOST && is_adapter)
        return;
    if (ahead.end == LOOKAHEAD_LOST)
        lookahead_reset(&ahead, place->jdk);
    struct caller_rule rule = lookahead_frameless_caller(&ahead);
    /* On the way into the interpreter, a register keeps the stack pointer of before the shift. */
    if (is_adapter && ahead.end == LOOKAHEAD_INDIRECT_JUMP)
        add_rule(site, (struct caller_rule){rule.pc, rule.sender_sp, rule.fp, rule.sender_sp});
    add_rule(site, rule);
}

static void study_stub(const struct map_place *place, struct map_site *site)
{
    struct lookahead ahead;
    if (look_ahead(place, &ahead) == LOOKAHEAD_RETURN && !place->code->record.method)
        site->callers = MAP_CALLED_BY_ANY;
    site->rule_count = lookahead_exits(&ahead, false, site->rules);
    if (!place->interrupted)
        add_usual_frame(place, site);
}

/* The code ahead rewrites the return address. Once a deoptimisation has begun to build interpreted
 * frames, their slots hold leftovers, so only a compiled caller counts. */
static void study_trap(const struct map_place *place, struct map_site *site)
{
    site->callers = MAP_CALLED_BY_COMPILED;
    if (place->interrupted)
        return;
    if (place->code->kind == MAPPED_UNCOMMON_TRAP)
        add_usual_frame(place, site);
    else
        add_rule(site, rule_of_frame(REGISTER_FP, 2 * WORD));
}

void map_sites_study(const struct map_place *place, struct map_site *site)
{
    *site = (struct map_site){0};
    switch (place->code->kind) {
    case MAPPED_COMPILED:
        study_compiled(place, site);
        break;
    case MAPPED_INTERPRETER:
        study_interpreter(place, site);
        break;
    case MAPPED_ADAPTER:
    case MAPPED_DISPATCH:
        study_passage(place, site);
        break;
    case MAPPED_TRAP:
    case MAPPED_UNCOMMON_TRAP:
        study_trap(place, site);
        break;
    case MAPPED_CALL_STUB:
        site->callers = MAP_CALLED_BY_ANY;
        if (place->called_java)
            add_rule(site, rule_of_frame(REGISTER_FP, 2 * WORD));
        else
            study_stub(place, site);
        break;
    case MAPPED_NATIVE_WRAPPER:
    case MAPPED_STUB:
        study_stub(place, site);
        break;
    case MAPPED_CONTINUATION:
        break;
    }
}
