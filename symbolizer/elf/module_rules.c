/* A module's unwind rules: which source is asked for each address, and in which order. */
#include "symbolizer/elf/frame_inference.h"
#include "symbolizer/elf/known_code.h"
#include "symbolizer/elf/module_private.h"

#include <string.h>

/* The cache is emptied when it holds this many rules. */
enum { MAX_CACHED_RULES = 12000 };

static struct frame_rule from_eh_frame(struct elf_module *module, uint64_t address)
{
    if (!module->eh_frame.loaded) {
        struct buffer image = {0};
        Elf *elf = elf_module_begin(module);
        call_frames_extract_eh_frame(&module->file, elf, &image);
        elf_end(elf);
        elf_module_keep_table(module, &module->eh_frame, &image);
    }
    return shared_table_rule(module->eh_frame.table, address);
}

static struct frame_rule from_debug_frame(struct elf_module *module, uint64_t address)
{
    if (!module->debug_frame.loaded) {
        struct buffer image = {0};
        Elf *elf = elf_module_begin(module);
        call_frames_extract_debug_frame(&module->file, elf, &image);
        elf_end(elf);
        if (image.count == 0) {
            elf = elf_module_begin_debug(module);
            call_frames_extract_debug_frame(&module->debug_file, elf, &image);
            elf_end(elf);
        }
        elf_module_keep_table(module, &module->debug_frame, &image);
    }
    return shared_table_rule(module->debug_frame.table, address);
}

static struct frame_rule from_instructions(struct elf_module *module, struct code_reader *code,
                                           uint64_t pc, bool interrupted)
{
    struct frame_question question = {.pc = pc, .interrupted = interrupted};
    const char *name = NULL;
    const struct symbol *symbol = elf_module_symbol_at(module, pc - !interrupted, &name);
    /* A label, or the cold part of a function, is entered with a frame already built. */
    if (symbol && !symbol->unsized && !strstr(name, ".cold")) {
        question.function_start = symbol->start;
        question.function_end = symbol->start + symbol->size;
    }
    return frame_infer(code, &question);
}

static struct frame_rule work_out_rule(struct elf_module *module, uint64_t pc, bool interrupted)
{
    /* A return address may be the first byte of the next function. */
    uint64_t address = pc - !interrupted;
    if (!elf_module_is_intact(module))
        return (struct frame_rule){.kind = FRAME_RULE_UNSUPPORTED};
    struct code_reader code = elf_module_code(module);
    struct frame_rule rule = known_code_rule(&code, pc);
    if (rule.kind != FRAME_RULE_NONE)
        return rule;
    if (known_code_is_entry(&code, module->entry_point, address))
        return (struct frame_rule){.kind = FRAME_RULE_ROOT};

    rule = from_eh_frame(module, address);
    if (rule.kind == FRAME_RULE_NONE)
        rule = go_table_rule(&module->go, &module->file, address);
    if (rule.kind == FRAME_RULE_NONE)
        rule = from_debug_frame(module, address);
    /* A root's address is often planted on the stack, with no call. */
    if (!interrupted && rule.kind != FRAME_RULE_ROOT &&
        !code_reader_follows(&code, pc, 1 << EFFECT_CALL))
        return (struct frame_rule){.kind = FRAME_RULE_NO_CALL};
    if (rule.kind == FRAME_RULE_NONE || rule.kind == FRAME_RULE_UNSUPPORTED)
        rule = from_instructions(module, &code, pc, interrupted);
    return rule;
}

struct frame_rule elf_module_frame_rule(struct elf_module *module, uint64_t file_address,
                                        bool interrupted)
{
    uint64_t key = frame_rule_key(file_address, interrupted);
    pthread_mutex_lock(&module->lock);
    if (module->rules.count >= MAX_CACHED_RULES)
        hash_map_free(&module->rules);
    bool is_new = false;
    struct frame_rule *cached = hash_map_put(&module->rules, &key, &is_new);
    if (is_new)
        *cached = work_out_rule(module, file_address, interrupted);
    struct frame_rule rule = *cached;
    pthread_mutex_unlock(&module->lock);
    return rule;
}
