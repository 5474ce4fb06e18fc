#include "symbolizer/elf/parser/launcher.h"

#include "symbolizer/base/descriptor_message.h"
#include "symbolizer/base/file.h"
#include "symbolizer/elf/held_file.h"
#include "symbolizer/elf/parser/parser.h"
#include "symbolizer/elf/parser/sandbox.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static size_t answer_size(enum question_kind kind, const struct parser_answer *answer)
{
    if (kind == QUESTION_HEADERS)
        return offsetof(struct parser_answer, headers.segments) +
               answer->headers.segment_count * sizeof(Elf64_Phdr);
    if (kind == QUESTION_FUNCTIONS)
        return offsetof(struct parser_answer, functions) + sizeof(answer->functions);
    return offsetof(struct parser_answer, text) + strlen(answer->text);
}

static bool serve_one(struct parser *parser)
{
    struct parser_question question = {0};
    struct parser_answer answer;
    int fds[2];
    if (descriptor_message_receive_all(LAUNCHER_CHANNEL_FD, &question, sizeof(question), fds, 2,
                                       0) <= 0)
        return false;
    fds[0] = held_file_unpark(fds[0]);
    fds[1] = held_file_unpark(fds[1]);
    parser_answer(parser, &question, question.has_file ? fds[0] : -1,
                  question.has_debug_file ? fds[question.has_file] : -1, &answer);
    /* Closing can block too, and the next file must not get the blame. */
    file_close(&fds[0]);
    file_close(&fds[1]);
    if (question.kind != QUESTION_FORGET)
        return !file_write_all(LAUNCHER_CHANNEL_FD, &answer, answer_size(question.kind, &answer));
    malloc_trim(0);
    return true;
}

static _Noreturn void run_parser(int channel_fd, size_t memory_bytes)
{
    struct parser_greeting greeting = {.pid = getpid()};
    if (dup2(channel_fd, LAUNCHER_CHANNEL_FD) < 0)
        _exit(EXIT_FAILURE);
    close(channel_fd);
    prctl(PR_SET_NAME, "asprof-parser");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Sections are read whole and soon freed. A fixed threshold gives their memory back. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    struct parser *parser = parser_new();
    greeting.result =
        sandbox_limit_memory(memory_bytes) ?: sandbox_filter_calls(LAUNCHER_CHANNEL_FD);
    file_write_all(LAUNCHER_CHANNEL_FD, &greeting, sizeof(greeting));
    while (!greeting.result && serve_one(parser))
        continue;
    _exit(EXIT_SUCCESS);
}

void launcher_run(void)
{
    closefrom(LAUNCHER_CHANNEL_FD + 1);
    prctl(PR_SET_NAME, LAUNCHER_NAME);
    int result = sandbox_drop_privileges();
    /* A change of ids would clear it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    size_t memory_bytes;
    int fd;
    while (descriptor_message_receive_all(LAUNCHER_CHANNEL_FD, &memory_bytes, sizeof(memory_bytes),
                                          &fd, 1, 0) > 0) {
        long pid = result ? -1 : syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
        if (pid == 0)
            run_parser(fd, memory_bytes);
        struct parser_greeting failure = {.result = result ?: -errno};
        if (pid < 0)
            file_write_all(fd, &failure, sizeof(failure));
        file_close(&fd);
    }
    _exit(EXIT_SUCCESS);
}
