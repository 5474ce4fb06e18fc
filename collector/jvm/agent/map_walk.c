#include "collector/jvm/agent/map_walk.h"

#include "collector/jvm/agent/map_sites.h"
#include "symbolizer/hotspot/walk_progress.h"

enum {
    WORD = 8,
    /* No frame is larger, so anything further off is no address on this stack. */
    STEP_LIMIT_BYTES = 1 << 20,
};

enum step { STEPPED, LEFT_FOR_NATIVE, FAILED };

struct run {
    const struct map_walker *walker;
    const struct snapshot *snapshot;
    struct walk_position *position;
    struct walked_stack *stack;
    struct map_place place;
    struct map_site site;
    /* Set by a step that fails, if it knows better than the kind of its code. */
    enum cause cause;
};

static bool read_stack(struct run *run, uint64_t address, uint64_t *word)
{
    const struct memory_copy *stack = &run->snapshot->stack;
    if (snapshot_stack_word(run->snapshot, address, word))
        return true;
    if (address + WORD - (stack->address + stack->size) < STEP_LIMIT_BYTES)
        run->cause = CAUSE_STACK_NOT_COPIED;
    return false;
}

static bool evaluate(struct run *run, struct expression expression, uint64_t *value)
{
    const struct registers *registers = &run->position->registers;
    if (!registers_know(registers, expression.base))
        return false;
    *value = registers->value[expression.base] + expression.offsets[0];
    for (size_t i = 1; i <= expression.loads; i++) {
        if (!read_stack(run, *value, value))
            return false;
        *value += expression.offsets[i];
    }
    return true;
}

/* A deoptimised frame returns to a handler, and keeps its true return address in a slot that the
 * map does not tell. It is there for certain, so it is known if the frame holds no other. */
static bool find_original_pc(struct run *run, uint64_t sp, struct map_place *place)
{
    uint64_t end = sp + map_sites_frame_bytes(place), found = 0, word;
    for (uint64_t slot = sp; slot + 2 * WORD < end && read_stack(run, slot, &word); slot += WORD) {
        if (!mapped_code_has_point(place->code, word))
            continue;
        if (found && found != word)
            return false;
        found = word;
    }
    bool is_handler = mapped_code_follows_points(place->code, place->pc);
    place->pc = found;
    return found && is_handler;
}

/* Moves to the caller that `rule` gives, if a call can return there. */
static enum step follow_rule(struct run *run, struct caller_rule rule)
{
    unsigned sender_sp = REGISTER_JAVA_SENDER_SP(run->walker->jdk);
    struct registers caller = {.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP)};
    uint64_t *pc = &caller.value[REGISTER_PC], *sp = &caller.value[REGISTER_SP];
    if (!evaluate(run, rule.pc, pc) || !evaluate(run, rule.sp, sp))
        return FAILED;
    *pc = CPU_RETURN_ADDRESS(*pc);
    caller.known |= (uint64_t)evaluate(run, rule.fp, &caller.value[REGISTER_FP]) << REGISTER_FP;
    caller.known |= (uint64_t)evaluate(run, rule.sender_sp, &caller.value[sender_sp]) << sender_sp;

    uint64_t sp_before = run->position->registers.value[REGISTER_SP];
    bool has_sp = *sp - sp_before <= STEP_LIMIT_BYTES;
    struct map_place place = run->place;
    place.code = code_map_present_since(run->walker->code, *pc, run->snapshot->time_ns);
    place.pc = *pc;
    place.interrupted = false;
    place.called_java = run->site.kind == MAP_SITE_INTERPRETED || run->place.code->record.method;
    if (!place.code) {
        const struct mapping *mapping = address_space_find(run->walker->space, *pc);
        bool is_native = mapping && mapping->module;
        if (mapping && !is_native)
            run->cause = CAUSE_UNKNOWN_CODE;
        if (!is_native || !has_sp || run->site.callers != MAP_CALLED_BY_ANY)
            return FAILED;
    } else {
        enum mapped_kind kind = place.code->kind;
        /* An adapter does not keep the stack pointer of callers that are found by `fp` alone. */
        if ((!has_sp && kind != MAPPED_INTERPRETER && kind != MAPPED_CALL_STUB) ||
            (run->site.callers == MAP_CALLED_BY_COMPILED && kind != MAPPED_COMPILED))
            return FAILED;
        if (kind != MAPPED_CONTINUATION && !map_sites_is_return_point(&place) &&
            !find_original_pc(run, *sp, &place))
            return FAILED;
        *sp = has_sp ? *sp : sp_before;
    }
    *run->position = (struct walk_position){.registers = caller};
    run->place = place;
    return place.code ? STEPPED : LEFT_FOR_NATIVE;
}

static enum step follow_rules(struct run *run)
{
    enum step step = FAILED;
    for (size_t i = 0; i < run->site.rule_count && step == FAILED; i++)
        step = follow_rule(run, run->site.rules[i]);
    return step;
}

/* `fp` is 0 for a method that has not started yet. The Method is read after the sample, so it is
 * the sample's only if the agent had named it before. */
static bool add_interpreted(struct run *run, struct expression address_at, uint64_t fp)
{
    const struct registers *registers = &run->position->registers;
    int64_t locals = CPU_INTERPRETED_LOCALS(run->walker->jdk);
    uint64_t time_ns = run->snapshot->time_ns, address, bytecode = 0, pool_cache = 0;
    if (!evaluate(run, address_at, &address) ||
        (fp && (!read_stack(run, fp + locals - WORD, &bytecode) ||
                !read_stack(run, fp + locals + WORD, &pool_cache))))
        return false;
    struct identified_method method = method_ids_find(run->walker->ids, address, time_ns);
    if (fp && pool_cache != method.pool_cache)
        return false;
    if (!agent_methods_knew(run->walker->methods, method.id, address, time_ns)) {
        run->cause = CAUSE_UNNAMED_METHOD;
        return false;
    }
    uint64_t running = registers->value[REGISTER_JAVA_BYTECODE];
    if (fp && run->place.interrupted && running - method.code < method.code_bytes)
        bytecode = running;
    uint64_t index = bytecode - method.code < method.code_bytes ? bytecode - method.code : 0;
    return agent_methods_add_frame(run->walker->methods, method.id, (int64_t)index,
                                   FRAME_INTERPRETED, run->stack);
}

static enum step step_interpreted_frame(struct run *run)
{
    unsigned jdk = run->walker->jdk;
    struct expression base = run->site.rules[0].fp;
    uint64_t sp = run->position->registers.value[REGISTER_SP], fp;
    if (!evaluate(run, base, &fp) || fp < sp)
        return FAILED;
    struct expression method = expression_load(expression_plus(base, CPU_INTERPRETED_METHOD));
    struct caller_rule rule = {expression_load(expression_plus(base, WORD)),
                               expression_load(expression_plus(base, CPU_INTERPRETED_SENDER_SP)),
                               expression_load(base), expression_of(REGISTER_COUNT)};
    /* Until the frame has its slots, their values are in registers. */
    bool is_unfinished = run->place.interrupted && sp > fp + CPU_INTERPRETED_LOCALS(jdk) - WORD;
    if (is_unfinished && sp > fp + CPU_INTERPRETED_SENDER_SP)
        rule.sp = expression_of(REGISTER_JAVA_SENDER_SP(jdk));
    if (is_unfinished && sp > fp + CPU_INTERPRETED_METHOD)
        method = expression_of(REGISTER_JAVA_METHOD);
    return add_interpreted(run, method, is_unfinished ? 0 : fp) ? follow_rule(run, rule) : FAILED;
}

static enum step step_frame(struct run *run)
{
    const struct mapped_code *code = run->place.code;
    size_t count_before = run->stack->frames.count;
    run->cause = CAUSE_NONE;
    map_sites_study(&run->place, &run->site);
    if (run->site.kind == MAP_SITE_INTERPRETED)
        return step_interpreted_frame(run);
    if (run->site.kind == MAP_SITE_METHOD_ENTRY && run->place.interrupted)
        add_interpreted(run, expression_of(REGISTER_JAVA_METHOD), 0);
    /* A point marks the end of an instruction, and none lies beyond the code's own end. */
    uint64_t address = run->site.is_built ? run->place.pc - !run->place.interrupted
                                          : code->record.address + code->record.size;
    if (code->kind != MAPPED_INTERPRETER &&
        !code_map_add_frames(run->walker->code, code, address, run->stack)) {
        run->cause = CAUSE_UNNAMED_METHOD;
        return FAILED;
    }
    if (code->kind == MAPPED_COMPILED && !run->place.interrupted &&
        !mapped_code_has_point(code, run->place.pc))
        run->stack->frames.items[count_before].address = address;
    enum step step = follow_rules(run);
    /* Such a stub runs above the method's own frame. */
    if (step == STEPPED && run->site.may_be_call_stub && run->place.code == code)
        run->stack->frames.count = count_before;
    return step;
}

static enum cause cause_of_failure(const struct run *run)
{
    const struct mapped_code *code = run->place.code;
    return run->cause                          ? run->cause
           : code->kind == MAPPED_CONTINUATION ? CAUSE_FROZEN_FRAMES
           : code->kind == MAPPED_INTERPRETER  ? CAUSE_INTERPRETED_FRAME
           : code->record.method               ? CAUSE_COMPILED_FRAME
                                               : CAUSE_STUB_FRAME;
}

bool map_walk(void *walker, struct hotspot_walk *walk, size_t max_depth)
{
    struct run run = {walker, walk->snapshot, &walk->position, walk->stack, .cause = CAUSE_NONE};
    const uint64_t *registers = walk->position.registers.value;
    run.place =
        (struct map_place){.memory = run.walker->memory,
                           .jdk = run.walker->jdk,
                           .code = code_map_present_since(run.walker->code, registers[REGISTER_PC],
                                                          walk->snapshot->time_ns),
                           .pc = registers[REGISTER_PC],
                           .interrupted = walk->position.interrupted};
    if (!run.place.code || !(run.place.interrupted || map_sites_is_return_point(&run.place))) {
        walk->stack->incomplete = CAUSE_UNKNOWN_CODE;
        return false;
    }
    struct walk_progress progress = {0};
    enum step step = STEPPED;
    while (step == STEPPED && walk->stack->frames.count <= max_depth) {
        uint64_t sp = registers[REGISTER_SP];
        step =
            walk_progresses(&progress, sp, walk->stack->frames.count) ? step_frame(&run) : FAILED;
    }
    if (step == FAILED && run.cause == CAUSE_STACK_NOT_COPIED && walk->snapshot->stack_cut)
        walk->stack->truncated = true;
    else if (step == FAILED)
        walk->stack->incomplete = cause_of_failure(&run);
    return step == LEFT_FOR_NATIVE;
}
