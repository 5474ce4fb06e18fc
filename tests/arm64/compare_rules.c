/* compare_rules LIBRARY: at some of its instructions, holds the rule that is inferred from the code
 * against the compiler's. Prints where they differ, and then how many were asked for, answered and
 * wrong. */
#include "symbolizer/arch/native_code.h"
#include "symbolizer/elf/parser/call_frames.h"
#include "symbolizer/elf/parser/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum { STRIDE_BYTES = 31 * CPU_INSTRUCTION_UNIT_BYTES };

/* A value can be in its register and on the stack at once, so only two slots can contradict. */
static bool contradict(const struct frame_rule *one, const struct frame_rule *other)
{
    if (one->cfa_register != other->cfa_register)
        return false;
    for (size_t i = 0; i < FRAME_RULE_SAVED_COUNT; i++) {
        if (one->saved[i].place == SAVED_AT_CFA && other->saved[i].place == SAVED_AT_CFA &&
            one->saved[i].offset != other->saved[i].offset)
            return true;
    }
    return one->cfa_offset != other->cfa_offset;
}

int main(int argc, char **argv)
{
    elf_version(EV_CURRENT);
    struct elf_file file = {.fd = open(argv[argc - 1], O_RDONLY | O_CLOEXEC)};
    Elf *elf = elf_file_begin(&file);
    const Elf64_Shdr *text = elf64_getshdr(elf_file_section(elf, ".text"));
    if (!text)
        return 2;
    size_t count = 0, asked = 0, answered = 0, wrong = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    struct code_reader code = elf_file_code(&file, segments, count);
    struct buffer image = {0};
    call_frames_extract_eh_frame(&file, elf, &image);
    struct call_frames *frames = call_frames_open(image.items, image.count);

    for (uint64_t at = text->sh_addr; at < text->sh_addr + text->sh_size; at += STRIDE_BYTES) {
        struct instruction next;
        struct frame_rule described = call_frames_rule(frames, at);
        if (!code_reader_decode(&code, at, &next) || next.effect == EFFECT_PADDING ||
            described.kind != FRAME_RULE_OFFSET)
            continue;
        bool interrupted = next.effect != EFFECT_CALL;
        struct frame_question question = {at + (interrupted ? 0 : next.length), interrupted, 0, 0};
        struct frame_rule inferred = frame_infer(&code, &question);
        asked++;
        answered += inferred.kind == FRAME_RULE_OFFSET;
        if (inferred.kind == FRAME_RULE_OFFSET && contradict(&described, &inferred)) {
            printf("%" PRIx64 ": %d, not %d\n", at, inferred.cfa_offset, described.cfa_offset);
            wrong++;
        }
    }
    printf("%zu %zu %zu\n", asked, answered, wrong);
    return 0;
}
