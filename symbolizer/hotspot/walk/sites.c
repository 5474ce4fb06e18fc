#include "symbolizer/hotspot/walk/sites.h"

#include "symbolizer/arch/java_code.h"
#include "symbolizer/arch/lookahead.h"
#include "symbolizer/base/text.h"

#include <errno.h>

enum {
    WORD = 8,
    CACHE_BYTES_LIMIT = 24 << 20,
    /* A smaller cache is kept even if much of it is dead. */
    SMALL_CACHE_BYTES = 2 << 20,
    TYPICAL_METHODS_PER_CLASS = 8,
    FIRST_VERSION_WITH_CONTINUATIONS = 19,
};
static const uint64_t INTERRUPTED_BIT = 1ULL << 63;

/* One site under construction. */
struct study {
    struct sites *sites;
    struct blob *blob;
    uint64_t pc;
    bool interrupted;
    struct site site;
    struct lookahead ahead;
};

bool sites_init(struct sites *sites, struct staleness *staleness)
{
    *sites = (struct sites){
        .by_address = HASH_MAP_OF(uint64_t, struct site),
        .unloadings_before = staleness_unloadings(staleness),
        .call_stub_return = jvm_static(staleness->jvm, FIELD_CALL_STUB_RETURN),
    };
    methods_init(&sites->methods, staleness);
    blobs_init(&sites->blobs, staleness);
    return blobs_contain(&sites->blobs, sites->call_stub_return);
}

static void forget(struct sites *sites)
{
    blobs_clear(&sites->blobs);
    methods_free(&sites->methods);
    vector_free(&sites->frames.frames);
    vector_free(&sites->rules);
    hash_map_free(&sites->by_address);
}

void sites_free(struct sites *sites)
{
    forget(sites);
    stub_names_free(&sites->stub_names);
}

void sites_clear(struct sites *sites)
{
    struct staleness *staleness = sites->blobs.staleness;
    forget(sites);
    methods_init(&sites->methods, staleness);
    sites->unloadings_before = staleness_unloadings(staleness);
}

/* Nothing tells which entries are of unloaded classes. Starting afresh once they may be most of
 * them costs a few reads for each class that the JVM unloads. */
bool sites_trim(struct sites *sites)
{
    blobs_drop_idle_copies(&sites->blobs);
    struct staleness *staleness = sites->blobs.staleness;
    uint32_t unloaded = staleness_unloadings(staleness) - sites->unloadings_before;
    bool may_be_dead = staleness->counters.has_perf_data &&
                       unloaded > sites->methods.all.count / TYPICAL_METHODS_PER_CLASS;
    size_t bytes = sites->blobs.bytes + sites->methods.bytes +
                   sites->frames.frames.count * sizeof(struct walked_frame) +
                   sites->rules.count * sizeof(struct caller_rule) +
                   sites->by_address.capacity * (sizeof(uint64_t) + sizeof(struct site));
    if (bytes <= (may_be_dead ? SMALL_CACHE_BYTES : CACHE_BYTES_LIMIT))
        return false;
    sites_clear(sites);
    return true;
}

static int read_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct study *study = context;
    const struct memory_copy *copy = &study->blob->nmethod.code;
    bool read = copy->bytes ? memory_copy_read(copy, address, out, size)
                            : jvm_read(study->sites->blobs.jvm, address, out, size);
    return read ? 0 : -EFAULT;
}

static bool is_described_call(void *context, uint64_t pc)
{
    const struct study *study = context;
    return nmethod_has_point_at(&study->blob->nmethod, pc);
}

static enum lookahead_end look_ahead(struct study *study)
{
    const struct lookahead_code code = {
        .start = study->blob->code_start,
        .end = study->blob->code_end,
        .memory = {read_code, study},
        .jdk = study->sites->blobs.jvm->version,
        .is_interpreter = study->blob->kind == BLOB_INTERPRETER,
        .is_method = study->blob->kind == BLOB_COMPILED,
        .is_described_call = is_described_call,
    };
    lookahead_run(&code, study->pc, &study->ahead);
    return study->ahead.end;
}

static bool follows_call(struct study *study)
{
    uint8_t before[CPU_DIRECT_CALL_BYTES];
    return read_code(study, study->pc - sizeof(before), before, sizeof(before)) == 0 &&
           java_code_ends_in_call(before);
}

static bool follows_upcall(struct study *study)
{
    return study->blob->kind == BLOB_STUB &&
           java_code_follows_upcall((struct memory_reader){read_code, study}, study->pc);
}

static bool is_return_barrier(struct study *study)
{
    return study->sites->blobs.jvm->version >= FIRST_VERSION_WITH_CONTINUATIONS &&
           java_code_is_return_barrier((struct memory_reader){read_code, study}, study->pc,
                                       &study->sites->continuation_entry_offset);
}

static void add_rule(struct study *study, struct caller_rule rule)
{
    vector_push(&study->sites->rules, rule);
    study->site.rule_count++;
}

/* The blob's usual frame is on top of the stack where the look ahead ended. */
static struct caller_rule rule_of_frame_ahead(const struct study *study)
{
    int64_t size = study->blob->frame_bytes;
    struct caller_rule rule =
        lookahead_caller(&study->ahead, lookahead_stack_word(&study->ahead, size - WORD), size);
    rule.fp = lookahead_stack_word(&study->ahead, size - 2 * WORD);
    rule.sender_sp = expression_of(REGISTER_COUNT);
    return rule;
}

/* A frame of `size` bytes lies at `base`. */
static struct caller_rule rule_of_frame(enum register_number base, int64_t size)
{
    struct expression end = expression_plus(expression_of(base), size);
    return (struct caller_rule){expression_load(expression_plus(end, -WORD)), end,
                                expression_load(expression_plus(end, -2 * WORD)),
                                expression_of(REGISTER_COUNT)};
}

static void add_usual_frame(struct study *study)
{
    if (study->blob->frame_bytes < 2 * WORD)
        return;
    if (study->site.rule_count)
        add_rule(study, rule_of_frame(REGISTER_SP, study->blob->frame_bytes));
    else
        study->site.kind = SITE_FIXED_FRAME;
}

static void add_rules_of_exit(struct study *study)
{
    struct caller_rule exits[LOOKAHEAD_EXIT_LIMIT];
    size_t count = lookahead_exits(&study->ahead, study->blob->kind == BLOB_INTERPRETER, exits);
    for (size_t i = 0; i < count; i++)
        add_rule(study, exits[i]);
}

/* Between its last use and the instruction that ends it, a frame is still whole. */
static bool leaves_frame(const struct study *study)
{
    struct caller_rule frame = rule_of_frame(REGISTER_FP, 2 * WORD);
    const struct caller_rule *rule = study->sites->rules.items + study->site.first_rule;
    return study->site.rule_count && expression_equals(rule->pc, frame.pc) &&
           expression_equals(rule->fp, frame.fp);
}

static void use_interpreted_frame(struct study *study, struct expression fp)
{
    study->site.kind = SITE_INTERPRETED;
    study->site.rule_count = 0;
    study->sites->rules.count = study->site.first_rule;
    add_rule(study, (struct caller_rule){.fp = fp});
}

static void study_interpreter(struct study *study)
{
    const struct lookahead *ahead = &study->ahead;
    enum lookahead_end end = look_ahead(study);
    study->site.is_return_point = true;
    if (end == LOOKAHEAD_FRAME_IN_USE) {
        use_interpreted_frame(study, ahead->registers[REGISTER_FP]);
        return;
    }
    if (end == LOOKAHEAD_FRAME_BEGUN) {
        study->site.kind = SITE_METHOD_ENTRY;
        add_rule(study, lookahead_caller_of_begun_frame(ahead));
        return;
    }
    add_rules_of_exit(study);
    if (leaves_frame(study) && lookahead_left_interpreted_frame(ahead))
        use_interpreted_frame(study, expression_of(REGISTER_FP));
}

static void study_adapter(struct study *study)
{
    /* On the way into the interpreter, a register keeps the stack pointer of before the shift. */
    if (look_ahead(study) == LOOKAHEAD_INDIRECT_JUMP) {
        struct caller_rule rule = lookahead_frameless_caller(&study->ahead);
        rule.sp = rule.sender_sp;
        add_rule(study, rule);
    }
    if (study->ahead.end != LOOKAHEAD_LOST)
        add_rule(study, lookahead_frameless_caller(&study->ahead));
}

static void study_stub(struct study *study)
{
    enum blob_kind kind = study->blob->kind;
    if (kind == BLOB_TRAP && !study->interrupted) {
        /* Its frame first, since the code ahead changes the return address. While it rebuilds
         * frames it has a smaller one, which only that code tells. */
        add_rule(study, rule_of_frame(REGISTER_SP, study->blob->frame_bytes));
    }
    enum lookahead_end end = look_ahead(study);
    add_rules_of_exit(study);
    study->site.may_return_to_native = end == LOOKAHEAD_RETURN && kind != BLOB_TRAP;
    if (!study->interrupted && kind != BLOB_TRAP)
        add_usual_frame(study);
}

/* These are rewritten for other calls, but never have a frame. */
static void study_dispatch(struct study *study)
{
    if (look_ahead(study) == LOOKAHEAD_LOST)
        lookahead_reset(&study->ahead, study->sites->blobs.jvm->version);
    add_rule(study, lookahead_frameless_caller(&study->ahead));
}

static const char *stub_name(struct study *study)
{
    const char *name = NULL;
    if (study->blob->kind == BLOB_ROUTINES)
        name = stub_names_find(&study->sites->stub_names, &study->sites->blobs, study->pc);
    return name ? name : study->blob->name;
}

static void study_other_code(struct study *study)
{
    const char *name = stub_name(study);
    study->site.is_return_point =
        !study->interrupted && (follows_call(study) || follows_upcall(study));
    if (study->blob->kind == BLOB_ADAPTER) {
        study_adapter(study);
    } else if (study->blob->kind == BLOB_DISPATCH) {
        study_dispatch(study);
    } else if (!study->interrupted && study->pc == study->sites->call_stub_return) {
        study->site.kind = SITE_ENTRY_FRAME;
        study->site.is_return_point = true;
    } else if (!study->interrupted && !study->site.is_return_point && is_return_barrier(study)) {
        study->site.kind = SITE_RETURN_BARRIER;
        study->site.is_return_point = true;
    } else if (text_matches("*ont*eturn*arrier*", name)) {
        study->site.kind = SITE_RETURN_BARRIER;
        study->site.is_return_point = false;
    } else if (text_matches("*ont*thaw*", name)) {
        /* It returns into the frames that it thaws. Until then, the frame pointer is its caller's.
         */
        add_rule(study, rule_of_frame(REGISTER_FP, 2 * WORD));
    } else {
        study_stub(study);
    }
    vector_push(&study->sites->frames.frames,
                (struct walked_frame){.kind = FRAME_STUB, .stub_name = name});
}

static void study_native_wrapper(struct study *study)
{
    study->site.is_return_point = !study->interrupted && follows_call(study);
    look_ahead(study);
    add_rules_of_exit(study);
    if (study->pc >= study->blob->frame_complete)
        add_usual_frame(study);
}

/* Returns whether the frame is built, and so may hold inlined methods. */
static bool study_compiled_code(struct study *study)
{
    const struct nmethod *nmethod = &study->blob->nmethod;
    bool described = !study->interrupted && nmethod_has_point_at(nmethod, study->pc);
    study->site.is_return_point = described || (!study->interrupted && follows_call(study));
    if (described || study->pc == nmethod->exception_handler ||
        look_ahead(study) == LOOKAHEAD_LOST) {
        if (described || study->pc >= study->blob->frame_complete)
            add_usual_frame(study);
        return true;
    }

    struct caller_rule usual = rule_of_frame(REGISTER_SP, study->blob->frame_bytes);
    struct caller_rule rule = study->ahead.end == LOOKAHEAD_USUAL_FRAME
                                  ? rule_of_frame_ahead(study)
                                  : lookahead_frameless_caller(&study->ahead);
    rule.sender_sp = usual.sender_sp;
    if (memcmp(&rule, &usual, sizeof(rule)) == 0)
        add_usual_frame(study);
    else
        add_rule(study, rule);
    return rule.sp.base != REGISTER_SP || rule.sp.offsets[0] >= usual.sp.offsets[0];
}

static bool study_method(struct study *study, uint64_t time_ns)
{
    struct nmethod *nmethod = &study->blob->nmethod;
    const struct debug_point *point = NULL;
    bool may_be_misplaced = false;
    if (study->blob->kind == BLOB_NATIVE_WRAPPER) {
        study_native_wrapper(study);
    } else if (study->pc == nmethod->deopt_handlers[0] || study->pc == nmethod->deopt_handlers[1]) {
        study->site.kind = SITE_DEOPTIMISED;
        study->site.is_return_point = true;
        return true;
    } else if (study_compiled_code(study)) {
        /* A debug point marks the end of an instruction. Right at the last one, the JVM itself
         * names the method of the instruction that has just ended. */
        point = nmethod_point_from(nmethod, study->pc + study->interrupted)
                    ?: nmethod_point_from(nmethod, study->pc);
        struct scope scope;
        may_be_misplaced =
            study->interrupted || !nmethod_has_point_at(nmethod, study->pc) ||
            (nmethod_read_scope(nmethod, study->sites->blobs.jvm, point->scope, &scope) &&
             !scope.has_values && follows_call(study));
    }
    /* A stub through which the method calls another runs above the method's own frame. */
    const struct caller_rule *rule = study->sites->rules.items + study->site.first_rule;
    if (study->blob->kind == BLOB_COMPILED && study->pc >= nmethod->stubs &&
        study->site.rule_count && rule->sp.offsets[0] <= WORD)
        return true;
    struct walked_stack *frames = &study->sites->frames;
    if (!nmethod_add_frames(nmethod, point, &study->sites->methods, time_ns, frames))
        return false;
    if (may_be_misplaced)
        frames->frames.items[study->site.first_frame].address = study->pc - !study->interrupted;
    return true;
}

static bool study_site(struct sites *sites, uint64_t pc, bool interrupted, uint64_t time_ns,
                       struct site *out)
{
    /* Not zeroed: the look ahead is large. */
    struct study study;
    study.sites = sites;
    study.blob = blobs_find(&sites->blobs, pc, time_ns);
    study.pc = pc;
    study.interrupted = interrupted;
    if (!study.blob)
        return false;
    vector_reserve(&sites->rules, sites->rules.count + 1);
    study.site = (struct site){
        .blob = study.blob,
        .kind = SITE_RULES,
        .first_rule = sites->rules.count,
        .first_frame = sites->frames.frames.count,
    };

    if (study.blob->kind == BLOB_INTERPRETER) {
        study_interpreter(&study);
    } else if (study.blob->name) {
        study_other_code(&study);
    } else if (!study_method(&study, time_ns)) {
        sites->rules.count = study.site.first_rule;
        sites->frames.frames.count = study.site.first_frame;
        return false;
    }
    study.site.frame_count = sites->frames.frames.count - study.site.first_frame;
    if (study.site.kind == SITE_FIXED_FRAME && study.blob->kind == BLOB_COMPILED &&
        study.blob->frame_bytes <= UINT16_MAX)
        study.site.method_frame_bytes = study.blob->frame_bytes;
    *out = study.site;
    return true;
}

bool sites_find(struct sites *sites, uint64_t pc, bool interrupted, uint64_t time_ns,
                struct site *out)
{
    uint64_t key = interrupted ? pc ^ INTERRUPTED_BIT : pc;
    const struct site *known = hash_map_find(&sites->by_address, &key);
    if (known && blobs_held_at(&sites->blobs, known->blob, time_ns)) {
        *out = *known;
        return true;
    }
    if (known && !known->blob->replaced)
        return false;
    if (!study_site(sites, pc, interrupted, time_ns, out))
        return false;
    *(struct site *)hash_map_put(&sites->by_address, &key, NULL) = *out;
    return true;
}

/* No step waits for its blob to be loaded, so the cache misses of several overlap. */
void sites_follow_calls(struct sites *sites, const struct snapshot *snapshot, size_t max_depth,
                        struct site *site, uint64_t *sp, struct walked_stack *out)
{
    const struct site *callee = site;
    uint64_t pc;
    while (callee->method_frame_bytes && out->frames.count + callee->frame_count <= max_depth &&
           snapshot_stack_word(snapshot, *sp + callee->method_frame_bytes - WORD, &pc)) {
        pc = CPU_RETURN_ADDRESS(pc);
        const struct site *caller =
            pc & INTERRUPTED_BIT ? NULL : hash_map_find(&sites->by_address, &pc);
        if (!caller || !caller->method_frame_bytes || !caller->is_return_point ||
            !blobs_held_at(&sites->blobs, caller->blob, snapshot->time_ns))
            break;
        sites_add_frames(sites, callee, out);
        *sp += callee->method_frame_bytes;
        callee = caller;
    }
    *site = *callee;
}

void sites_add_frames(const struct sites *sites, const struct site *site, struct walked_stack *out)
{
    vector_reserve(&out->frames, out->frames.count + site->frame_count);
    size_t first = out->frames.count, count = site->frame_count;
    for (size_t i = 0; i < count; i++)
        out->frames.items[first + i] = sites->frames.frames.items[site->first_frame + i];
    out->frames.count = first + count;
}
