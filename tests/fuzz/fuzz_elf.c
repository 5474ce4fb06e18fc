/* ELF files: headers, symbols, demangling, lines, unwind rules, and a step by each rule. The parser
 * runs in this process, where the fuzzer can see its coverage. */
#include "tests/fuzz/fuzz.h"

#include "symbolizer/base/file.h"
#include "symbolizer/elf/parser/parser.h"
#include "symbolizer/elf/parser_process.h"
#include "symbolizer/unwind/native_step.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { STACK_ADDRESS = 0x70000000, PROBED_BYTES = 8192, PROBE_STEP_BYTES = 101 };

struct subject {
    struct parser *parser;
    int fd;
    /* The file's bytes serve as the stack too. */
    struct snapshot snapshot;
    struct parser_answer answer;
};

/* No file may get an answer that the collector would take for that of a subverted parser. */
static const struct parser_answer *ask(struct subject *subject, enum question_kind kind,
                                       uint64_t file_address)
{
    const struct parser_question question = {.kind = kind,
                                             .address = file_address,
                                             .interrupted = file_address % 2,
                                             .is_vdso = true,
                                             .symbol = "text_matches"};
    int debug_fd = kind == QUESTION_DEBUG_FILE ? subject->fd : -1;
    parser_answer(subject->parser, &question, subject->fd, debug_fd, &subject->answer);
    if (!parser_answer_check(kind, &subject->answer))
        abort();
    return &subject->answer;
}

static void probe(struct subject *subject, uint64_t file_address)
{
    ask(subject, QUESTION_NAME, file_address);
    ask(subject, QUESTION_LINE, file_address);
    for (uint64_t call = ask(subject, QUESTION_INLINED_CALL, file_address)->address; call;
         call = ask(subject, QUESTION_CALL_SITE, call)->address)
        ask(subject, QUESTION_CALLED_NAME, call);
    struct frame_rule rule = ask(subject, QUESTION_RULE, file_address)->rule;
    struct walk_position position = {.registers.known = REGISTERS_ALL_KNOWN, .interrupted = true};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        position.registers.value[i] = STACK_ADDRESS + 16 * i;
    position.registers.value[REGISTER_PC] = file_address;
    enum cause cause = CAUSE_NONE;
    native_step_by_rule(&rule, &subject->snapshot, &position, &cause);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct subject subject = {.parser = parser_new(),
                              .fd = memfd_create("subject", MFD_CLOEXEC),
                              .snapshot.stack = {STACK_ADDRESS, bytes, size}};
    if (file_write_all(subject.fd, bytes, size))
        abort();
    ask(&subject, QUESTION_DEBUG_FILE, 0);
    ask(&subject, QUESTION_FUNCTIONS, 0);
    if (ask(&subject, QUESTION_SYMBOL, 0)->found)
        probe(&subject, subject.answer.address);
    if (ask(&subject, QUESTION_HEADERS, 0)->found) {
        uint64_t start = subject.answer.headers.segments[0].p_vaddr;
        for (uint64_t offset = size % PROBE_STEP_BYTES; offset < PROBED_BYTES;
             offset += PROBE_STEP_BYTES)
            probe(&subject, start + offset);
    }
    parser_free(subject.parser);
    file_close(&subject.fd);
    return 0;
}
