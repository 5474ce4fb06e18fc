#include "symbolizer/elf/parser/parser.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/debug_link.h"
#include "symbolizer/elf/parser/elf_symbols.h"
#include "symbolizer/elf/parser/function_search.h"
#include "symbolizer/elf/parser/parsed_file.h"
#include "symbolizer/elf/parser/section_image.h"

#include <stdio.h>
#include <string.h>

struct parser {
    /* From a question's `file_id` to `struct parsed_file *`. */
    struct hash_map files;
    struct shared_tables shared;
};

struct parser *parser_new(void)
{
    elf_version(EV_CURRENT);
    struct parser *parser = memory_zeroed(1, sizeof(*parser));
    parser->files = HASH_MAP_OF(uint64_t, struct parsed_file *);
    return parser;
}

void parser_free(struct parser *parser)
{
    struct parsed_file **file;
    for (size_t position = 0; (file = hash_map_next(&parser->files, &position, NULL));)
        parsed_file_free(*file);
    hash_map_free(&parser->files);
    vector_free(&parser->shared.tables);
    free(parser);
}

static bool read_headers(const struct elf_file *file, struct parser_headers *headers)
{
    Elf *elf = elf_file_begin(file);
    if (!elf)
        return false;
    headers->build_id = elf_file_build_id(elf);
    snprintf(headers->debug_link, sizeof(headers->debug_link), "%s",
             debug_link_read(file, elf).name ?: "");
    headers->has_symbols =
        elf_file_section_of_type(elf, SHT_SYMTAB) || elf_file_section(elf, ".gnu_debugdata");
    headers->has_lines = section_image_find_dwarf(elf, ".debug_line") != NULL;
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count && headers->segment_count < ELF_SEGMENTS_MAX; i++) {
        if (segments[i].p_type == PT_LOAD)
            headers->segments[headers->segment_count++] = segments[i];
    }
    elf_end(elf);
    return true;
}

static bool find_symbol(const struct elf_file *file, const char *name, struct parser_answer *answer)
{
    static const uint32_t table_types[] = {SHT_DYNSYM, SHT_SYMTAB};
    Elf *elf = elf_file_begin(file);
    Elf64_Sym symbol = {0};
    bool found = false;
    for (size_t i = 0; i < ARRAY_COUNT(table_types) && !found; i++) {
        struct elf_symbols symbols = elf_symbols_read(file, elf, table_types[i]);
        found = elf_symbols_find(&symbols, name, &symbol);
    }
    elf_end(elf);
    answer->address = symbol.st_value;
    answer->symbol_type = ELF64_ST_TYPE(symbol.st_info);
    return found;
}

static void give_name(struct parsed_file *parsed, uint64_t address, struct parser_answer *answer)
{
    struct buffer name = {0};
    parsed_file_name(parsed, address, &name);
    snprintf(answer->text, sizeof(answer->text), "%s", buffer_text(&name));
    buffer_free(&name);
    answer->address = answer->text[0] ? address : parsed_file_function_start(parsed, address);
    answer->found = true;
}

static void describe_call(struct parsed_file *parsed, const struct parser_question *question,
                          struct parser_answer *answer)
{
    struct inlined_calls *calls = parsed_file_calls(parsed);
    struct buffer text = {0};
    if (question->kind == QUESTION_INLINED_CALL) {
        answer->address = inlined_calls_find(calls, question->address);
        answer->line = inlined_calls_are_cut(calls);
    } else if (question->kind == QUESTION_CALLED_NAME) {
        inlined_calls_name(calls, question->address, &text);
    } else {
        struct call_site site = inlined_calls_site(calls, question->address);
        answer->address = site.outer_call;
        answer->line = site.line;
        buffer_add_text(&text, source_lines_file(parsed_file_lines(parsed), site.line_unit_offset,
                                                 site.file_index)
                                   ?: "");
    }
    snprintf(answer->text, sizeof(answer->text), "%s", buffer_text(&text));
    buffer_free(&text);
}

static void describe_address(struct parsed_file *parsed, const struct parser_question *question,
                             struct parser_answer *answer)
{
    if (question->kind == QUESTION_NAME) {
        give_name(parsed, question->address, answer);
    } else if (question->kind == QUESTION_LINE) {
        snprintf(answer->text, sizeof(answer->text), "%s",
                 parsed_file_line(parsed, question->address, &answer->line) ?: "");
    } else if (question->kind != QUESTION_RULE) {
        describe_call(parsed, question, answer);
    } else {
        answer->rule = parsed_file_rule(parsed, question->address, question->interrupted);
        /* Not before a name has been given: a new parser must be able to give the rules of a file
         * whose names kill it. */
        if (parsed->has_given_name)
            give_name(parsed, question->address - !question->interrupted, answer);
    }
    parsed->has_given_name |= answer->found;
}

void parser_answer(struct parser *parser, const struct parser_question *question, int fd,
                   int debug_fd, struct parser_answer *answer)
{
    const struct elf_file file = {.fd = fd}, debug_file = {.fd = debug_fd};
    struct parsed_file **parsed;
    memset(answer, 0, sizeof(*answer));
    switch (question->kind) {
    case QUESTION_HEADERS:
        answer->found = read_headers(&file, &answer->headers);
        break;
    case QUESTION_DEBUG_FILE:
        answer->found = debug_link_matches(&file, &debug_file, question->needs_build_id);
        break;
    case QUESTION_SYMBOL:
        answer->found = find_symbol(&file, question->symbol, answer);
        break;
    case QUESTION_FUNCTIONS:
        function_search(&file, &debug_file, question->symbol, &answer->functions);
        break;
    case QUESTION_FORGET:
        parsed = hash_map_find(&parser->files, &question->file_id);
        parsed_file_free(parsed ? *parsed : NULL);
        hash_map_remove(&parser->files, &question->file_id);
        break;
    default:
        parsed = hash_map_put(&parser->files, &question->file_id, NULL);
        if (!*parsed)
            *parsed = parsed_file_new(&file, question->is_vdso, &parser->shared);
        (*parsed)->file = file;
        (*parsed)->debug_file = debug_file;
        describe_address(*parsed, question, answer);
    }
}
