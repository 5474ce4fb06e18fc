/* A module's names and rules. Each is asked of a parser once, and kept. A failure is not kept. */
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/module_private.h"

#include <string.h>

/* Leaves fall on ever new instructions, so a map is emptied when it holds this many answers. */
enum { MAX_KEPT_ANSWERS = 12000 };
/* A map this small is not worth the questions that would fill it again. */
enum { FEW_ANSWERS = 512 };

static bool has_come(uint64_t time_ns)
{
    return time_ns && clock_monotonic_ns() >= time_ns;
}

static void lock(struct elf_module *module)
{
    pthread_mutex_lock(&module->lock);
    if (module->debug_file.fd >= 0)
        return;
    uint64_t news_ns = elf_module_debug_news_ns(module);
    bool has_news = news_ns != module->heeded_news_ns && has_come(news_ns);
    /* The answers so far were given without the debug file. */
    if (has_news || has_come(module->debug_retry_ns)) {
        module->heeded_news_ns = has_news ? news_ns : module->heeded_news_ns;
        module->debug_retry_ns = 0;
        module->debug_file_sought = false;
        elf_module_forget(module);
    }
}

void elf_module_evict(struct elf_module *module)
{
    if (!module || pthread_mutex_trylock(&module->lock))
        return;
    struct hash_map *maps[] = {&module->rules,         &module->names,        &module->lines,
                               &module->inlined_calls, &module->called_names, &module->call_sites};
    for (size_t i = 0; i < ARRAY_COUNT(maps); i++) {
        if (maps[i]->count > FEW_ANSWERS)
            hash_map_free(maps[i]);
    }
    pthread_mutex_unlock(&module->lock);
}

static void *make_room(struct hash_map *answers, uint64_t key)
{
    if (answers->count >= MAX_KEPT_ANSWERS)
        hash_map_free(answers);
    return hash_map_put(answers, &key, NULL);
}

static struct kept_answer *keep(struct elf_module *module, struct hash_map *answers,
                                uint64_t file_address, const struct parser_answer *answer)
{
    struct kept_answer *kept = make_room(answers, file_address);
    *kept = (struct kept_answer){answer->address, string_table_add(module->texts, answer->text),
                                 answer->line};
    return kept;
}

static int ask_about_address(struct elf_module *module, enum question_kind kind,
                             uint64_t file_address, bool interrupted, struct parser_answer *answer)
{
    struct parser_question question = {
        .kind = kind, .address = file_address, .interrupted = interrupted};
    int debug_fd = elf_module_debug_file(module);
    return elf_module_ask(module, &question, elf_module_file(module), debug_fd, answer);
}

/* NULL if the parser fails. */
static const struct kept_answer *look_up(struct elf_module *module, enum question_kind kind,
                                         struct hash_map *answers, uint64_t file_address)
{
    const struct kept_answer *kept = hash_map_find(answers, &file_address);
    struct parser_answer answer;
    if (kept || ask_about_address(module, kind, file_address, false, &answer))
        return kept;
    return keep(module, answers, file_address, &answer);
}

static const char *text_of(const struct elf_module *module, const struct kept_answer *kept)
{
    return kept && kept->text ? string_table_text(module->texts, kept->text) : NULL;
}

struct elf_location elf_module_locate(struct elf_module *module, uint64_t file_address,
                                      bool want_line)
{
    lock(module);
    const struct kept_answer *name = look_up(module, QUESTION_NAME, &module->names, file_address);
    const struct kept_answer *line =
        name && want_line ? look_up(module, QUESTION_LINE, &module->lines, file_address) : NULL;
    struct elf_location location = {.function = text_of(module, name),
                                    .function_start = name ? name->address : file_address,
                                    .source_file = text_of(module, line),
                                    .line = line ? line->number : 0,
                                    .has_failed = !name};
    pthread_mutex_unlock(&module->lock);
    return location;
}

/* False unless the whole chain of calls is known: part of one would give a caller a wrong line. */
static bool follow_calls(struct elf_module *module, uint64_t call, struct elf_inlining *inlining)
{
    while (call && inlining->count < ELF_INLINED_CALLS_MAX) {
        const struct kept_answer *name =
            look_up(module, QUESTION_CALLED_NAME, &module->called_names, call);
        const struct kept_answer *site =
            name ? look_up(module, QUESTION_CALL_SITE, &module->call_sites, call) : NULL;
        if (!site)
            return false;
        inlining->calls[inlining->count++] =
            (struct elf_inlined_call){text_of(module, name), text_of(module, site), site->number};
        call = site->address;
    }
    inlining->is_cut |= call != 0;
    return !call;
}

void elf_module_inlining(struct elf_module *module, uint64_t file_address,
                         struct elf_inlining *inlining)
{
    lock(module);
    const struct kept_answer *innermost =
        look_up(module, QUESTION_INLINED_CALL, &module->inlined_calls, file_address);
    inlining->count = 0;
    inlining->is_cut = innermost && innermost->number;
    if (innermost && !follow_calls(module, innermost->address, inlining))
        inlining->count = 0;
    pthread_mutex_unlock(&module->lock);
}

struct frame_rule elf_module_frame_rule(struct elf_module *module, uint64_t file_address,
                                        bool interrupted)
{
    uint64_t key = frame_rule_key(file_address, interrupted);
    struct frame_rule rule = {.kind = FRAME_RULE_UNSUPPORTED};
    struct parser_answer answer;
    lock(module);
    const struct frame_rule *kept = hash_map_find(&module->rules, &key);
    if (kept) {
        rule = *kept;
    } else if (!ask_about_address(module, QUESTION_RULE, file_address, interrupted, &answer)) {
        rule = *(struct frame_rule *)make_room(&module->rules, key) = answer.rule;
        if (answer.found)
            keep(module, &module->names, file_address - !interrupted, &answer);
    }
    pthread_mutex_unlock(&module->lock);
    return rule;
}

/* The debug file is sought only if the file itself lacks the symbol. */
static int ask_for_symbol(struct elf_module *module, const char *name, struct parser_answer *answer)
{
    struct parser_question question = {.kind = QUESTION_SYMBOL};
    answer->found = false;
    if (!memccpy(question.symbol, name, '\0', sizeof(question.symbol)))
        return 0;
    int result = elf_module_ask(module, &question, elf_module_file(module), -1, answer);
    int debug_fd = result || answer->found ? -1 : elf_module_debug_file(module);
    return debug_fd < 0 ? result : elf_module_ask(module, &question, debug_fd, -1, answer);
}

/* Returns the symbol's type, or -1 if there is no such symbol. */
static int find_symbol(struct elf_module *module, const char *name, uint64_t *file_address)
{
    struct parser_answer answer;
    lock(module);
    uint32_t key = string_table_add(module->texts, name);
    struct kept_answer *kept = hash_map_find(&module->symbols, &key);
    if (!kept && !ask_for_symbol(module, name, &answer)) {
        kept = hash_map_put(&module->symbols, &key, NULL);
        if (answer.found)
            *kept = (struct kept_answer){answer.address, key, answer.symbol_type + 1};
    }
    int type = kept ? (int)kept->number - 1 : -1;
    if (type >= 0)
        *file_address = kept->address;
    pthread_mutex_unlock(&module->lock);
    return type;
}

bool elf_module_find_symbol(struct elf_module *module, const char *name, uint64_t *file_address)
{
    return find_symbol(module, name, file_address) >= 0;
}

enum elf_function_kind elf_module_find_function(struct elf_module *module, const char *name,
                                                uint64_t *file_address)
{
    int type = find_symbol(module, name, file_address);
    return type == STT_FUNC        ? ELF_FUNCTION_PLAIN
           : type == STT_GNU_IFUNC ? ELF_FUNCTION_INDIRECT
                                   : ELF_FUNCTION_ABSENT;
}

static int ask_for_functions(struct elf_module *module, const char *name,
                             struct parser_answer *answer)
{
    struct parser_question question = {.kind = QUESTION_FUNCTIONS};
    answer->functions = (struct elf_functions){0};
    if (!memccpy(question.symbol, name, '\0', sizeof(question.symbol)))
        return 0;
    int debug_fd = elf_module_debug_file(module);
    return elf_module_ask(module, &question, elf_module_file(module), debug_fd, answer);
}

bool elf_module_find_functions(struct elf_module *module, const char *name,
                               struct elf_functions *found)
{
    struct parser_answer answer;
    lock(module);
    uint32_t key = string_table_add(module->texts, name);
    struct elf_functions *kept = hash_map_find(&module->functions, &key);
    if (!kept && !ask_for_functions(module, name, &answer)) {
        kept = hash_map_put(&module->functions, &key, NULL);
        *kept = answer.functions;
    }
    if (kept)
        *found = *kept;
    pthread_mutex_unlock(&module->lock);
    return kept != NULL;
}
