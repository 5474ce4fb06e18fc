/* Pieces of code that are recognised by their bytes. */
#include "symbolizer/arch/native_code.h"

#include "symbolizer/base/memory.h"

#define BYTES(text) text, sizeof(text) - 1

/* A piece of code, and the span of places in it at which `kind` holds. */
static const struct piece {
    const char *bytes;
    uint8_t size;
    uint8_t first;
    uint8_t last;
    enum frame_rule_kind kind;
} pieces[] = {
    /* mov $SYS_rt_sigreturn, %rax or %eax; syscall. The kernel runs with the pc behind it. */
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 0, 9, FRAME_RULE_SIGNAL},
    {BYTES("\xb8\x0f\0\0\0\x0f\x05"), 0, 7, FRAME_RULE_SIGNAL},
    /* glibc's clone and clone3: syscall; test %rax, %rax; jl error; je child; ret */
    {BYTES("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3"), 2, 9, FRAME_RULE_OFFSET},
    /* musl's clone: syscall; test %eax, %eax; jne parent; xor %ebp, %ebp; pop %rdi; call *%r9 */
    {BYTES("\x0f\x05\x85\xc0\x75?\x31\xed\x5f\x41\xff\xd1"), 2, 4, FRAME_RULE_OFFSET},
    {BYTES("\x31\xed\x5f\x41\xff\xd1\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"), 0, 14, FRAME_RULE_ROOT},
    /* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    {BYTES("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 0, 7, FRAME_RULE_ROOT},
    {BYTES("\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 0, 0, FRAME_RULE_ROOT},
};

struct frame_rule known_code_rule(struct code_reader *code, uint64_t pc)
{
    for (const struct piece *piece = pieces; piece < pieces + ARRAY_COUNT(pieces); piece++) {
        for (size_t place = piece->first; place <= piece->last; place++) {
            if (!code_reader_matches(code, pc - place, piece->bytes, piece->size))
                continue;
            if (piece->kind != FRAME_RULE_OFFSET)
                return (struct frame_rule){.kind = piece->kind};
            struct frame_rule rule = frame_rule_at_offset(REGISTER_SP, sizeof(uint64_t));
            rule.flags = FRAME_RULE_AFTER_CLONE;
            return rule;
        }
    }
    return (struct frame_rule){0};
}

bool known_code_may_be_misdescribed(struct code_reader *code, uint64_t pc)
{
    (void)code;
    (void)pc;
    return false;
}

bool known_code_is_entry(struct code_reader *code, uint64_t entry_point, uint64_t address)
{
    enum { MAX_ENTRY_BYTES = 128 };
    if (address - entry_point > MAX_ENTRY_BYTES)
        return false;
    uint64_t place = code_reader_skip_mark(code, entry_point);
    /* Some linkers give a library's first function as its entry point, so the code must look the
     * part: it clears the frame pointer, or as in glibc's loader hands on the stack pointer. */
    bool is_loader = code_reader_matches(code, place, BYTES("\x48\x89\xe7\xe8"));
    if (!is_loader && !code_reader_matches(code, place, BYTES("\x31\xed")) &&
        !code_reader_matches(code, place, BYTES("\x48\x31\xed")))
        return false;
    for (struct instruction next; place < address; place += next.length) {
        if (!code_reader_decode(code, place, &next) || next.effect == EFFECT_STOP ||
            next.effect == EFFECT_JUMP || next.effect == EFFECT_RETURN)
            return false;
        if (next.effect == EFFECT_CALL && !is_loader)
            return address < place + next.length;
    }
    return true;
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    bool found = cursor_left(code) >= size && memcmp(code->start + code->offset, bytes, size) == 0;
    if (found)
        cursor_bytes(code, size);
    return found;
}

/* A stub is `[endbr64] [bnd] jmp *slot(%rip)`, and then padding or the way to the lazy binder. */
size_t known_code_plt_stub(struct cursor code, uint64_t address, uint64_t *slot)
{
    bool marked = skip_bytes(&code, CPU_BRANCH_TARGET_MARK);
    skip_bytes(&code, "\xf2");
    if (!skip_bytes(&code, "\xff\x25"))
        return 0;
    uint64_t distance = (uint64_t)(int32_t)cursor_little_endian(&code, sizeof(int32_t));
    *slot = address + code.offset + distance;
    return marked || skip_bytes(&code, "\x68") ? 2 * CPU_PLT_UNIT_BYTES : CPU_PLT_UNIT_BYTES;
}

struct frame_rule known_code_go_rule(int32_t frame_bytes, bool is_injected)
{
    (void)is_injected;
    return frame_rule_at_offset(REGISTER_SP, frame_bytes + (int32_t)sizeof(uint64_t));
}
