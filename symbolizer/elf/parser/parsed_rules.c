/* A file's unwind rules: which source is asked for each address, and in which order. */
#include "symbolizer/arch/native_code.h"
#include "symbolizer/elf/parser/parsed_file.h"

#include <string.h>

struct shared_table *parsed_file_eh_frame(struct parsed_file *parsed)
{
    if (!parsed->eh_frame.loaded) {
        struct buffer image = {0};
        Elf *elf = elf_file_begin(&parsed->file);
        call_frames_extract_eh_frame(&parsed->file, elf, &image);
        elf_end(elf);
        parsed_file_keep_table(parsed, &parsed->eh_frame, &image);
    }
    return parsed->eh_frame.table;
}

static struct frame_rule from_debug_frame(struct parsed_file *parsed, uint64_t address)
{
    if (!parsed->debug_frame.loaded) {
        struct buffer image = {0};
        Elf *elf = elf_file_begin(&parsed->file);
        call_frames_extract_debug_frame(&parsed->file, elf, &image);
        elf_end(elf);
        if (image.count == 0) {
            elf = elf_file_begin(&parsed->debug_file);
            call_frames_extract_debug_frame(&parsed->debug_file, elf, &image);
            elf_end(elf);
        }
        parsed_file_keep_table(parsed, &parsed->debug_frame, &image);
    }
    return shared_table_rule(parsed->debug_frame.table, address);
}

static struct frame_rule from_instructions(struct parsed_file *parsed, struct code_reader *code,
                                           uint64_t pc, bool interrupted)
{
    struct frame_question question = {.pc = pc, .interrupted = interrupted};
    const char *name = NULL;
    const struct symbol *symbol = parsed_file_symbol_at(parsed, pc - !interrupted, &name);
    /* A label, or the cold part of a function, is entered with a frame already built. */
    if (symbol && !symbol->unsized && !strstr(name, ".cold")) {
        question.function_start = symbol->start;
        question.function_end = symbol->start + symbol->size;
    }
    return frame_infer(code, &question);
}

/* The instructions overrule a description that has the frame elsewhere. */
static struct frame_rule checked(struct parsed_file *parsed, struct code_reader *code, uint64_t pc,
                                 struct frame_rule described)
{
    struct frame_rule inferred = from_instructions(parsed, code, pc, true);
    bool is_frameless = described.cfa_register == REGISTER_SP && described.cfa_offset == 0;
    bool differs = inferred.cfa_register == described.cfa_register
                       ? inferred.cfa_offset != described.cfa_offset
                       : inferred.cfa_register == REGISTER_SP || is_frameless;
    if (inferred.kind != FRAME_RULE_OFFSET || !differs)
        return described;
    inferred.flags = 0;
    return inferred;
}

struct frame_rule parsed_file_rule(struct parsed_file *parsed, uint64_t pc, bool interrupted)
{
    /* A return address may be the first byte of the next function. */
    uint64_t address = pc - !interrupted;
    if (parsed->file.fd < 0)
        return (struct frame_rule){.kind = FRAME_RULE_UNSUPPORTED};
    struct code_reader code = parsed_file_code(parsed);
    struct frame_rule rule = known_code_rule(&code, pc);
    if (rule.kind != FRAME_RULE_NONE)
        return rule;
    if (known_code_is_entry(&code, parsed->entry_point, address))
        return (struct frame_rule){.kind = FRAME_RULE_ROOT};

    rule = shared_table_rule(parsed_file_eh_frame(parsed), address);
    if (rule.kind == FRAME_RULE_NONE)
        rule = go_table_rule(&parsed->go, &parsed->file, address);
    if (rule.kind == FRAME_RULE_NONE)
        rule = from_debug_frame(parsed, address);
    /* A root's address is often planted on the stack, with no call. */
    if (!interrupted && rule.kind != FRAME_RULE_ROOT &&
        !code_reader_follows(&code, pc, 1 << EFFECT_CALL))
        return (struct frame_rule){.kind = FRAME_RULE_NO_CALL};
    if (rule.kind == FRAME_RULE_NONE || rule.kind == FRAME_RULE_UNSUPPORTED)
        return from_instructions(parsed, &code, pc, interrupted);
    if (interrupted && rule.kind == FRAME_RULE_OFFSET && !rule.flags &&
        known_code_may_be_misdescribed(&code, pc))
        return checked(parsed, &code, pc, rule);
    return rule;
}
