#include "symbolizer/hotspot/walk/walk.h"

#include "symbolizer/hotspot/walk/frozen_frames.h"
#include "symbolizer/hotspot/walk/interpreted_frame.h"
#include "symbolizer/hotspot/walk_progress.h"

enum {
    WORD = 8,
    /* No frame is larger, so anything further off is no address on this stack. */
    STEP_BYTES_LIMIT = 1 << 20,
    STACK_ARGUMENT_BYTES_LIMIT = 256 * WORD,
    CONTINUATION_ENTRY_BYTES_LIMIT = 32 * WORD,
};

static const char REBUILT_FRAMES[] = "[frames being deoptimised]";

enum step { STEPPED, LEFT_FOR_NATIVE, REACHED_ROOT, FAILED };

struct walker {
    struct sites *sites;
    struct threads *threads;
    struct hotspot_walk *walk;
    const struct snapshot *snapshot;
    struct registers *registers;
    size_t max_depth;
    /* Of the current position, and of the frame above it. */
    struct site site;
    struct thawed_frame callee;
    bool callee_is_trap;
    /* Set by a step that fails, if it knows better than the kind of its site. */
    enum cause cause;
    bool beyond_copy;
};

/* A caller's registers. `fp` and `sender_sp` may be unknown. */
struct caller {
    uint64_t pc, sp, fp, sender_sp;
    bool has_fp, has_sender_sp;
};

static bool get_register(const struct registers *registers, unsigned number, uint64_t *value)
{
    if (!registers_know(registers, number))
        return false;
    *value = registers->value[number];
    return true;
}

static bool read_stack(struct walker *walker, uint64_t address, uint64_t *word)
{
    const struct memory_copy *stack = &walker->snapshot->stack;
    if (snapshot_stack_word(walker->snapshot, address, word))
        return true;
    if (address + WORD - (stack->address + stack->size) < STEP_BYTES_LIMIT)
        walker->beyond_copy = true;
    return false;
}

static bool read_return_address(struct walker *walker, uint64_t address, uint64_t *pc)
{
    if (!read_stack(walker, address, pc))
        return false;
    *pc = CPU_RETURN_ADDRESS(*pc);
    return true;
}

static bool evaluate(struct walker *walker, const struct expression *expression, uint64_t *value)
{
    if (!get_register(walker->registers, expression->base, value))
        return false;
    *value += expression->offsets[0];
    for (size_t i = 1; i <= expression->loads; i++) {
        if (!read_stack(walker, *value, value))
            return false;
        *value += expression->offsets[i];
    }
    return true;
}

static void move_to(const struct sites *sites, struct hotspot_walk *walk,
                    const struct caller *caller)
{
    unsigned sender_sp = REGISTER_JAVA_SENDER_SP(sites->blobs.jvm->version);
    struct registers *registers = &walk->position.registers;
    registers->value[REGISTER_PC] = caller->pc;
    registers->value[REGISTER_SP] = caller->sp;
    registers->value[REGISTER_FP] = caller->fp;
    registers->value[sender_sp] = caller->sender_sp;
    registers->known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) |
                       (uint64_t)caller->has_fp << REGISTER_FP |
                       (uint64_t)caller->has_sender_sp << sender_sp;
    walk->position.interrupted = false;
    walk->is_at_anchor = false;
}

static bool find_site(struct walker *walker, uint64_t pc, bool interrupted, struct site *site)
{
    if (sites_find(walker->sites, pc, interrupted, walker->snapshot->time_ns, site))
        return true;
    walker->cause = CAUSE_CODE_REPLACED;
    return false;
}

/* Intrinsics keep the registers that a native function keeps. With a link register, their caller
 * may have its own return address in one. */
static uint64_t registers_kept(const struct walker *walker)
{
    static const uint8_t callee_saved[] = {CPU_CALLEE_SAVED};
    if (!CPU_HAS_LINK_REGISTER || walker->site.blob->kind != BLOB_ROUTINES ||
        walker->site.kind != SITE_RULES)
        return 0;
    uint64_t kept = 0;
    for (size_t i = 0; i < sizeof(callee_saved); i++)
        kept |= REGISTER_BIT(callee_saved[i]);
    return kept & walker->registers->known &
           ~REGISTER_BIT(REGISTER_JAVA_SENDER_SP(walker->sites->blobs.jvm->version));
}

/* Whether the caller that a site gives is one of several to try, or rests on a stub's habits. */
static bool may_give_leftover(const struct site *site)
{
    if (site->kind == SITE_FIXED_FRAME || site->kind == SITE_INTERPRETED)
        return false;
    return site->rule_count != 1 ||
           (site->blob->kind != BLOB_COMPILED && site->blob->kind != BLOB_DISPATCH);
}

/* Moves to `caller` if a call can return there. */
static enum step return_to(struct walker *walker, const struct caller *caller)
{
    uint64_t sp = walker->registers->value[REGISTER_SP];
    if (!blobs_contain(&walker->sites->blobs, caller->pc)) {
        bool may_be_frameless = CPU_HAS_LINK_REGISTER && walker->walk->position.interrupted;
        if (!walker->site.may_return_to_native || caller->sp < sp + !may_be_frameless)
            return FAILED;
        move_to(walker->sites, walker->walk, caller);
        return LEFT_FOR_NATIVE;
    }
    struct site site;
    if (!find_site(walker, caller->pc, false, &site))
        return FAILED;
    if (may_give_leftover(&walker->site))
        blobs_suspect_dead(site.blob);
    if (!site.is_return_point) {
        if (blobs_may_be_newer(&walker->sites->blobs, site.blob, walker->snapshot->time_ns))
            walker->cause = CAUSE_CODE_REPLACED;
        return FAILED;
    }
    /* An adapter does not keep the stack pointer of callers that are found by `fp` alone. */
    bool has_sp = caller->sp - sp <= STEP_BYTES_LIMIT;
    if (!has_sp && site.kind != SITE_INTERPRETED && site.kind != SITE_ENTRY_FRAME)
        return FAILED;
    uint64_t kept = registers_kept(walker);
    move_to(walker->sites, walker->walk, caller);
    walker->registers->known |= kept;
    if (!has_sp)
        walker->registers->value[REGISTER_SP] = sp;
    walker->callee_is_trap = walker->site.blob->kind == BLOB_TRAP;
    walker->site = site;
    return STEPPED;
}

/* The frame ends at `end` with the caller's frame pointer and the return address. */
static bool read_frame_end(struct walker *walker, uint64_t end, struct caller *caller)
{
    *caller = (struct caller){.sp = end, .has_fp = true};
    return read_return_address(walker, end - WORD, &caller->pc) &&
           read_stack(walker, end - 2 * WORD, &caller->fp);
}

static enum step step_fixed_frame(struct walker *walker)
{
    struct caller caller;
    uint64_t end = walker->registers->value[REGISTER_SP] + walker->site.blob->frame_bytes;
    return read_frame_end(walker, end, &caller) ? return_to(walker, &caller) : FAILED;
}

static enum step step_by_rules(struct walker *walker)
{
    for (size_t i = 0; i < walker->site.rule_count; i++) {
        /* A copy, since trying a rule can add others. */
        struct caller_rule rule = walker->sites->rules.items[walker->site.first_rule + i];
        struct caller caller = {0};
        if (!evaluate(walker, &rule.pc, &caller.pc) || !evaluate(walker, &rule.sp, &caller.sp))
            continue;
        caller.pc = CPU_RETURN_ADDRESS(caller.pc);
        caller.has_fp = evaluate(walker, &rule.fp, &caller.fp);
        caller.has_sender_sp = evaluate(walker, &rule.sender_sp, &caller.sender_sp);
        enum step step = return_to(walker, &caller);
        if (step != FAILED)
            return step;
    }
    return FAILED;
}

/* If a Method may have been freed since the sample, report "code replaced" rather than a bad frame.
 */
static bool blame_replacement(struct walker *walker)
{
    if (!staleness_may_have_freed_methods(walker->sites->methods.staleness,
                                          walker->snapshot->time_ns))
        return false;
    walker->cause = CAUSE_CODE_REPLACED;
    return true;
}

/* Until the frame has its slots, their values are in registers. */
static enum step step_unfinished_frame(struct walker *walker, uint64_t fp, struct caller *caller)
{
    const struct registers *registers = walker->registers;
    uint64_t sp = registers->value[REGISTER_SP], method;
    bool has_sp =
        sp > fp + CPU_INTERPRETED_SENDER_SP
            ? get_register(registers, REGISTER_JAVA_SENDER_SP(walker->sites->blobs.jvm->version),
                           &caller->sp)
            : read_stack(walker, fp + CPU_INTERPRETED_SENDER_SP, &caller->sp);
    bool has_method = sp > fp + CPU_INTERPRETED_METHOD
                          ? get_register(registers, REGISTER_JAVA_METHOD, &method)
                          : read_stack(walker, fp + CPU_INTERPRETED_METHOD, &method);
    if (!has_sp || !has_method)
        return FAILED;
    if (!interpreted_frame_add_entry(&walker->sites->methods, method, walker->snapshot->time_ns,
                                     walker->walk->stack)) {
        blame_replacement(walker);
        return FAILED;
    }
    return return_to(walker, caller);
}

/* A deoptimisation pushes bare frames and then fills them in. Until then their slots hold
 * leftovers, which can look like another method's frame. They are the frames that have made no
 * call. */
static bool skip_rebuilt_frame(struct walker *walker, uint64_t fp)
{
    struct walked_stack *stack = walker->walk->stack;
    if (walker->walk->position.interrupted || !stack->frames.count)
        return false;
    const struct walked_frame *callee = &stack->frames.items[stack->frames.count - 1];
    bool continues = callee->kind == FRAME_STUB && callee->stub_name == REBUILT_FRAMES;
    uint64_t sp_at_call;
    if (!(continues || walker->callee_is_trap) ||
        !read_stack(walker, fp + CPU_INTERPRETED_LAST_SP, &sp_at_call) || sp_at_call)
        return false;
    if (!continues)
        vector_push(&stack->frames,
                    (struct walked_frame){.kind = FRAME_STUB, .stub_name = REBUILT_FRAMES});
    return true;
}

static enum step step_interpreted_frame(struct walker *walker)
{
    struct methods *methods = &walker->sites->methods;
    struct interpreted_frame frame = {.stack = &walker->snapshot->stack};
    uint64_t sp = walker->registers->value[REGISTER_SP];
    struct caller caller;
    if (!evaluate(walker, &walker->sites->rules.items[walker->site.first_rule].fp, &frame.fp) ||
        frame.fp < sp || !read_frame_end(walker, frame.fp + 2 * WORD, &caller))
        return FAILED;
    walker->callee = (struct thawed_frame){.address = frame.fp};

    if (walker->walk->position.interrupted) {
        if (sp > frame.fp + interpreted_frame_bytecode(methods->jvm))
            return step_unfinished_frame(walker, frame.fp, &caller);
        get_register(walker->registers, REGISTER_JAVA_BYTECODE, &frame.bytecode_register);
    }
    if (!skip_rebuilt_frame(walker, frame.fp) &&
        !interpreted_frame_add(methods, &frame, walker->snapshot->time_ns, walker->walk->stack)) {
        blame_replacement(walker);
        return FAILED;
    }
    return read_stack(walker, frame.fp + CPU_INTERPRETED_SENDER_SP, &caller.sp)
               ? return_to(walker, &caller)
               : FAILED;
}

static enum step step_method_entry(struct walker *walker)
{
    uint64_t method;
    walker->callee = (struct thawed_frame){0};
    if (walker->walk->position.interrupted &&
        get_register(walker->registers, REGISTER_JAVA_METHOD, &method) &&
        !interpreted_frame_add_entry(&walker->sites->methods, method, walker->snapshot->time_ns,
                                     walker->walk->stack) &&
        blame_replacement(walker))
        return FAILED;
    return step_by_rules(walker);
}

static enum step step_deoptimised_frame(struct walker *walker)
{
    const struct blob *blob = walker->site.blob;
    uint64_t slot = walker->registers->value[REGISTER_SP] + blob->nmethod.original_pc_offset, pc;
    struct site site;
    if (!read_stack(walker, slot, &pc) || pc < blob->code_start || pc >= blob->code_end ||
        !find_site(walker, pc, false, &site) || site.kind == SITE_DEOPTIMISED)
        return FAILED;
    walker->site = site;
    return STEPPED;
}

/* The call stub's frame points to a JavaCallWrapper further up, which has the anchor of the Java
 * frames beyond the native caller, if there are any. */
static enum step step_entry_frame(struct walker *walker)
{
    const struct jvm *jvm = walker->sites->blobs.jvm;
    int64_t slot = jvm_has(jvm, FIELD_CALL_WRAPPER_SLOT)
                       ? (int32_t)jvm_value(jvm, FIELD_CALL_WRAPPER_SLOT)
                       : CPU_CALL_WRAPPER_SLOT;
    struct hotspot_anchor *anchor = &walker->walk->anchor;
    uint64_t fp, wrapper;
    struct caller caller;
    if (!get_register(walker->registers, REGISTER_FP, &fp) ||
        fp < walker->registers->value[REGISTER_SP] ||
        !read_stack(walker, fp + slot * WORD, &wrapper) || wrapper <= fp ||
        !read_frame_end(walker, fp + 2 * WORD, &caller))
        return FAILED;
    wrapper += jvm_value(jvm, FIELD_CALL_WRAPPER_ANCHOR);
    if (!read_stack(walker, wrapper + jvm_value(jvm, FIELD_ANCHOR_SP), &anchor->sp) ||
        !read_stack(walker, wrapper + jvm_value(jvm, FIELD_ANCHOR_PC), &anchor->pc) ||
        !read_stack(walker, wrapper + jvm_value(jvm, FIELD_ANCHOR_FP), &anchor->fp))
        return FAILED;
    if (!anchor->sp)
        return REACHED_ROOT;
    sites_add_frames(walker->sites, &walker->site, walker->walk->stack);
    move_to(walker->sites, walker->walk, &caller);
    return anchor->sp > wrapper ? LEFT_FOR_NATIVE : FAILED;
}

/* Thawed frames lie below a ContinuationEntry, which is the frame of Continuation.enterSpecial and
 * holds no address of code. Returns the end of that frame, or 0. */
static uint64_t find_carrier(struct walker *walker)
{
    uint64_t entry = threads_continuation_entry(walker->threads, walker->snapshot,
                                                walker->sites->continuation_entry_offset);
    uint64_t word;
    if (entry - walker->registers->value[REGISTER_SP] > STACK_ARGUMENT_BYTES_LIMIT)
        return 0;
    for (uint64_t slot = entry; slot < entry + CONTINUATION_ENTRY_BYTES_LIMIT; slot += WORD)
        if (read_return_address(walker, slot, &word) && blobs_contain(&walker->sites->blobs, word))
            return slot + WORD;
    return 0;
}

static enum step step_return_barrier(struct walker *walker)
{
    struct frozen_walk frozen = {
        .sites = walker->sites,
        .threads = walker->threads,
        .snapshot = walker->snapshot,
        .callee = walker->callee,
        .max_depth = walker->max_depth,
        .stack = walker->walk->stack,
    };
    struct caller caller;
    if (!walker->site.is_return_point) {
        sites_add_frames(walker->sites, &walker->site, walker->walk->stack);
        return FAILED;
    }
    frozen.carrier_sp = find_carrier(walker);
    if (!frozen.carrier_sp || !read_frame_end(walker, frozen.carrier_sp, &caller) ||
        !frozen_frames_add(&frozen))
        return FAILED;
    return return_to(walker, &caller);
}

/* Passes the frames that need none of the other steps' checks. */
static void follow_calls(struct walker *walker)
{
    uint64_t sp = walker->registers->value[REGISTER_SP];
    struct caller caller;
    sites_follow_calls(walker->sites, walker->snapshot, walker->max_depth, &walker->site, &sp,
                       walker->walk->stack);
    if (sp == walker->registers->value[REGISTER_SP])
        return;
    caller.has_fp = read_frame_end(walker, sp, &caller);
    move_to(walker->sites, walker->walk, &caller);
    walker->callee_is_trap = false;
}

static enum step step_compiled_frame(struct walker *walker)
{
    follow_calls(walker);
    sites_add_frames(walker->sites, &walker->site, walker->walk->stack);
    walker->callee =
        (struct thawed_frame){walker->registers->value[REGISTER_SP], walker->site.blob};
    enum step step =
        walker->site.kind == SITE_FIXED_FRAME ? step_fixed_frame(walker) : step_by_rules(walker);
    /* New code whose frame leads nowhere is probably not the code that ran. */
    if (step == FAILED && !walker->beyond_copy && !walker->cause &&
        blobs_may_be_newer(&walker->sites->blobs, walker->site.blob, walker->snapshot->time_ns))
        walker->cause = CAUSE_CODE_REPLACED;
    return step;
}

static enum step step_frame(struct walker *walker)
{
    walker->cause = CAUSE_NONE;
    walker->beyond_copy = false;
    switch (walker->site.kind) {
    case SITE_INTERPRETED:
        return step_interpreted_frame(walker);
    case SITE_METHOD_ENTRY:
        return step_method_entry(walker);
    case SITE_DEOPTIMISED:
        return step_deoptimised_frame(walker);
    case SITE_ENTRY_FRAME:
        return step_entry_frame(walker);
    case SITE_RETURN_BARRIER:
        return step_return_barrier(walker);
    default:
        return step_compiled_frame(walker);
    }
}

static enum cause cause_of_failure(const struct walker *walker)
{
    if (walker->sites->blobs.jvm->gone)
        return CAUSE_EXITED;
    if (walker->beyond_copy)
        return CAUSE_STACK_NOT_COPIED;
    if (walker->cause)
        return walker->cause;
    if (walker->site.kind == SITE_ENTRY_FRAME)
        return CAUSE_ENTRY_FRAME;
    if (walker->site.kind == SITE_RETURN_BARRIER)
        return CAUSE_FROZEN_FRAMES;
    if (walker->site.blob->kind == BLOB_INTERPRETER)
        return CAUSE_INTERPRETED_FRAME;
    return walker->site.blob->name ? CAUSE_STUB_FRAME : CAUSE_COMPILED_FRAME;
}

/* An anchor has the stack pointer of its blob's usual frame. The code at its pc may expect another:
 * a stub may push more words for its call. */
static void fit_site_to_anchor(struct site *site)
{
    if (site->kind == SITE_RULES && site->blob->kind != BLOB_TRAP &&
        site->blob->frame_bytes >= 2 * WORD)
        site->kind = SITE_FIXED_FRAME;
}

static enum step step_frames(struct walker *walker)
{
    const struct walk_position *position = &walker->walk->position;
    if (!find_site(walker, position->registers.value[REGISTER_PC], position->interrupted,
                   &walker->site))
        return FAILED;
    if (walker->walk->is_at_anchor)
        fit_site_to_anchor(&walker->site);
    const struct walked_stack *stack = walker->walk->stack;
    struct walk_progress progress = {0};
    enum step step = STEPPED;
    while (step == STEPPED && stack->frames.count <= walker->max_depth) {
        uint64_t sp = position->registers.value[REGISTER_SP];
        step = walk_progresses(&progress, sp, stack->frames.count) ? step_frame(walker) : FAILED;
    }
    return step;
}

bool walk_skip_to_java(struct sites *sites, struct threads *threads, struct hotspot_walk *walk)
{
    struct hotspot_anchor anchor = walk->anchor;
    if (!walk->passed_thread_anchor)
        anchor = threads_anchor(threads, walk->snapshot);
    walk->passed_thread_anchor = true;
    walk->anchor = (struct hotspot_anchor){0};

    /* An anchor without a pc is that of a call, whose return address lies below. */
    if (!anchor.sp ||
        (!anchor.pc && !snapshot_stack_word(walk->snapshot, anchor.sp - WORD, &anchor.pc)))
        return false;
    anchor.pc = CPU_RETURN_ADDRESS(anchor.pc);
    if (!blobs_contain(&sites->blobs, anchor.pc))
        return false;
    move_to(sites, walk,
            &(struct caller){anchor.pc, anchor.sp, anchor.fp, .has_fp = anchor.fp != 0});
    walk->is_at_anchor = true;
    return true;
}

bool walk_generated_code(struct sites *sites, struct threads *threads, struct hotspot_walk *walk,
                         size_t max_depth)
{
    struct walker walker = {
        .sites = sites,
        .threads = threads,
        .walk = walk,
        .snapshot = walk->snapshot,
        .registers = &walk->position.registers,
        .max_depth = max_depth,
    };
    size_t first_frame = walk->stack->frames.count;
    uint64_t first_sp = walker.registers->value[REGISTER_SP];
    enum step step = step_frames(&walker);
    /* Native code may not have given back the registers that the first frame needs. */
    if (step == FAILED && walker.registers->value[REGISTER_SP] == first_sp &&
        walk_skip_to_java(sites, threads, walk)) {
        walk->stack->frames.count = first_frame;
        step = step_frames(&walker);
    }
    /* Stubs that native code calls leave the thread's anchor ahead. */
    walk->passed_thread_anchor |= walk->anchor.sp != 0;
    for (size_t i = first_frame; step == LEFT_FOR_NATIVE && i < walk->stack->frames.count; i++)
        walk->passed_thread_anchor |= frame_kind_is_java(walk->stack->frames.items[i].kind);

    if (step == FAILED && walker.beyond_copy && walk->snapshot->stack_cut)
        walk->stack->truncated = true;
    else if (step == FAILED)
        walk->stack->incomplete = cause_of_failure(&walker);
    /* Where one frame's code has been replaced, that of its callees may have been too. */
    if (walk->stack->incomplete == CAUSE_CODE_REPLACED)
        walk->stack->frames.count = first_frame;
    return step == LEFT_FOR_NATIVE;
}
