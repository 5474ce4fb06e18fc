/* Pieces of code that are recognised by their instructions. */
#include "symbolizer/arch/aarch64/fields.h"
#include "symbolizer/arch/native_code.h"
#include "symbolizer/base/memory.h"

#define BYTES(text) text, sizeof(text) - 1

#define SVC "\x01\x00\x00\xd4"
#define RET "\xc0\x03\x5f\xd6"
#define NOP "\x1f\x20\x03\xd5"
#define CLEAR_FP "\x1d\x00\x80\xd2"
/* ldp x1, x0, [sp], #16; blr x1; mov x8, #SYS_exit; svc */
#define MUSL_CHILD "\xe1\x03\xc1\xa8\x20\x00\x3f\xd6\xa8\x0b\x80\xd2" SVC
/* mov x0, x19; cbnz x0, setcontext; b exit */
#define CONTEXT_END "\xe0\x03\x13\xaa???\xb5"
/* stp x16, x30, [sp, #-16]!; adrp; ldr; add; br x17 */
#define TO_LAZY_BINDER "\xf0\x7b\xbf\xa9????????????\x20\x02\x1f\xd6"

enum { LINK = REGISTER_RETURN_ADDRESS, FRAME_RECORD_BYTES = 16, LONGEST_EDGE_BYTES = 64 };

/* A piece of code, and the span of places in it at which `kind` holds. */
static const struct piece {
    const char *bytes;
    uint8_t size;
    uint8_t first;
    uint8_t last;
    uint8_t kind;
    uint8_t flags;
    uint8_t frame_bytes;
} pieces[] = {
    /* mov x8, #SYS_rt_sigreturn; svc. The kernel runs with the pc behind it. */
    {BYTES("\x68\x11\x80\xd2" SVC), 0, 8, .kind = FRAME_RULE_SIGNAL},
    /* glibc's clone and clone3: svc; cmp x0, #0; b.eq child; b.lt error; ret */
    {BYTES(SVC "\x1f\x00\x00\xf1???\x54???\x54" RET), 4, 16, FRAME_RULE_OFFSET,
     .flags = FRAME_RULE_AFTER_CLONE},
    /* musl's clone: svc; cbz x0, child; ret. */
    {BYTES(SVC "\x40\x00\x00\xb4" RET), 4, 8, FRAME_RULE_OFFSET, .flags = FRAME_RULE_AFTER_CLONE},
    {BYTES(MUSL_CHILD), 0, 16, .kind = FRAME_RULE_ROOT},
    {BYTES(CLEAR_FP MUSL_CHILD), 0, 0, .kind = FRAME_RULE_ROOT},
    /* The __startcontext of older glibc, whose address is planted behind another function's end. */
    {BYTES(NOP NOP CONTEXT_END), 4, 4, .kind = FRAME_RULE_ROOT},
    {BYTES(NOP CPU_BRANCH_TARGET_MARK CONTEXT_END), 4, 4, .kind = FRAME_RULE_ROOT},
    {BYTES(TO_LAZY_BINDER), 0, 0, .kind = FRAME_RULE_OFFSET},
    {BYTES(TO_LAZY_BINDER), 4, 16, FRAME_RULE_OFFSET, .frame_bytes = 16},
};

/* A frame of that size, with the return address still in x30. */
static struct frame_rule leaf_rule(int32_t frame_bytes)
{
    return (struct frame_rule){
        .kind = FRAME_RULE_OFFSET,
        .cfa_register = REGISTER_SP,
        .cfa_offset = frame_bytes,
        .saved[FRAME_RULE_SAVED_PC] = {.place = SAVED_IN_REGISTER, .base = LINK}};
}

/* glibc's __wrap_main, which the tables count as a part of _start, and so as a root. It follows
 * `mov x3, #0; mov x4, #0; bl __libc_start_main; bl abort`, and is a landing place and a jump. */
static bool is_main_wrapper(struct code_reader *code, uint64_t start)
{
    return code_reader_matches(code, start - 16, BYTES("\x03\x00\x80\xd2\x04\x00\x80\xd2")) &&
           fields_at(code, start - 8).operation == OPERATION_CALL &&
           fields_at(code, start - 4).operation == OPERATION_CALL &&
           fields_at(code, start + 4).operation == OPERATION_JUMP &&
           (code_reader_matches(code, start, BYTES(NOP)) ||
            code_reader_skip_mark(code, start) != start);
}

/* glibc's _dl_runtime_resolve, whose tables leave out the two words that the PLT has pushed. After
 * a landing place it starts with `stp x8, x9, [sp, #-208]!; stp x6, x7, [sp, #16]`. */
static bool is_lazy_binder(struct code_reader *code, uint64_t pc)
{
    enum { LONGEST_BYTES = 124 };
    for (uint64_t at = pc + INSTRUCTION_BYTES; pc + INSTRUCTION_BYTES - at <= LONGEST_BYTES;
         at -= INSTRUCTION_BYTES) {
        enum operation operation = fields_at(code, at).operation;
        if (at <= pc - INSTRUCTION_BYTES && operation > OPERATION_CALL)
            break;
        if (code_reader_matches(code, at, BYTES("\xe8\x27\xb3\xa9\xe6\x1f\x01\xa9")))
            return at <= pc || fields_at(code, pc).operation < OPERATION_CALL;
    }
    return false;
}

struct frame_rule known_code_rule(struct code_reader *code, uint64_t pc)
{
    if (is_lazy_binder(code, pc)) {
        struct frame_rule rule =
            frame_infer(code, &(struct frame_question){.pc = pc, .interrupted = true});
        rule.flags = 0;
        return rule;
    }
    if (is_main_wrapper(code, pc) || is_main_wrapper(code, pc - INSTRUCTION_BYTES))
        return leaf_rule(0);
    for (const struct piece *piece = pieces; piece < pieces + ARRAY_COUNT(pieces); piece++) {
        for (size_t place = piece->first; place <= piece->last; place += INSTRUCTION_BYTES) {
            if (!code_reader_matches(code, pc - place, piece->bytes, piece->size))
                continue;
            if (piece->kind != FRAME_RULE_OFFSET)
                return (struct frame_rule){.kind = piece->kind};
            struct frame_rule rule = leaf_rule(piece->frame_bytes);
            rule.flags = piece->flags;
            return rule;
        }
    }
    return (struct frame_rule){0};
}

/* Clang before version 15 describes a prologue only at its end, and an epilogue not at all. */
bool known_code_may_be_misdescribed(struct code_reader *code, uint64_t pc)
{
    for (uint64_t back = INSTRUCTION_BYTES; back <= LONGEST_EDGE_BYTES; back += INSTRUCTION_BYTES) {
        struct instruction_fields fields = fields_at(code, pc - back);
        if (fields.operation >= OPERATION_CALL)
            break;
        if (fields.written & (REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP)))
            return true;
    }
    return false;
}

bool known_code_is_entry(struct code_reader *code, uint64_t entry_point, uint64_t address)
{
    enum { MAX_ENTRY_BYTES = 128 };
    if (address - entry_point > MAX_ENTRY_BYTES)
        return false;
    uint64_t place = code_reader_skip_mark(code, entry_point);
    place += code_reader_matches(code, place, BYTES(NOP)) ? INSTRUCTION_BYTES : 0;
    /* Some linkers give a library's first function as its entry point, so the code must look the
     * part: it clears the frame pointer, or as in glibc's loader hands on the stack pointer. */
    bool is_loader =
        code_reader_matches(code, place, BYTES("\xe0\x03\x00\x91???\x97")) ||
        code_reader_matches(code, place, BYTES(CLEAR_FP "????\xe0\x03\x00\x91???\x97"));
    if (!is_loader && !code_reader_matches(code, place, BYTES(CLEAR_FP)))
        return false;
    for (; place + INSTRUCTION_BYTES <= address; place += INSTRUCTION_BYTES) {
        enum operation operation = fields_at(code, place).operation;
        if (operation == OPERATION_CALL
                ? !is_loader
                : operation > OPERATION_CALL && operation != OPERATION_BRANCH)
            return false;
    }
    return true;
}

static struct instruction_fields next_fields(struct cursor *code)
{
    const uint8_t *bytes = cursor_bytes(code, INSTRUCTION_BYTES);
    struct instruction_fields fields;
    instruction_read_fields(bytes, bytes ? INSTRUCTION_BYTES : 0, &fields);
    return fields;
}

/* A stub is `[bti c] adrp x16; ldr x17, [x16, #n]; add x16; [autia1716] br x17`. With either of the
 * two in brackets, it is padded to six instructions. */
size_t known_code_plt_stub(struct cursor code, uint64_t address, uint64_t *slot)
{
    enum { PLAIN_BYTES = 16, PADDED_BYTES = 24, PAGE_BYTES = 4096 };
    struct instruction_fields page = next_fields(&code);
    if (memcmp(&page.word, CPU_BRANCH_TARGET_MARK, INSTRUCTION_BYTES) == 0)
        page = next_fields(&code);
    uint64_t page_address = address + code.offset - INSTRUCTION_BYTES;
    struct instruction_fields load = next_fields(&code), sum = next_fields(&code);
    struct instruction_fields jump = next_fields(&code);
    if (jump.operation != OPERATION_JUMP)
        jump = next_fields(&code);
    if (page.operation != OPERATION_PAGE || load.operation != OPERATION_LOAD ||
        load.base != page.operand || sum.operation != OPERATION_ADD ||
        jump.operation != OPERATION_JUMP || jump.base != load.operand)
        return 0;
    *slot = (page_address & -(uint64_t)PAGE_BYTES) + (uint64_t)(page.amount + load.amount);
    return code.offset == PLAIN_BYTES ? PLAIN_BYTES : PADDED_BYTES;
}

/* Go saves x30 at the bottom of a frame. To inject a call, it first puts the interrupted code's x30
 * into a small frame of its own. */
struct frame_rule known_code_go_rule(int32_t frame_bytes, bool is_injected)
{
    struct frame_rule rule = leaf_rule(frame_bytes + (is_injected ? FRAME_RECORD_BYTES : 0));
    if (frame_bytes)
        rule.saved[FRAME_RULE_SAVED_PC] =
            rule.cfa_offset <= INT16_MAX
                ? (struct saved_register){SAVED_AT_CFA, 0, (int16_t)-rule.cfa_offset}
                : (struct saved_register){SAVED_AT_REGISTER, REGISTER_SP, 0};
    return rule;
}
