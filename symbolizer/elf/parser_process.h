/* The collector's end of a parser, or of the launcher that makes parsers. */
#pragma once

#include "symbolizer/elf/parser/protocol.h"

#include <stdatomic.h>
#include <sys/types.h>

struct parser_process {
    /* 0 if there is no process, or it has been reaped. */
    pid_t pid;
    int channel_fd;
};

#define PARSER_PROCESS_NONE ((struct parser_process){.channel_fd = -1})

/* Those that return int give 0 or a negative errno: -EPIPE if the other process has died or takes
 * no messages, and -ETIMEDOUT if it has neither answered nor run for some seconds. */

/* The launcher and its parsers die with the thread that calls this. Does not wait. */
int parser_process_spawn_launcher(struct parser_process *launcher);
/* Asks the launcher for a parser, and does not wait. Call parser_process_greet next. */
int parser_process_request(const struct parser_process *launcher, size_t memory_bytes,
                           struct parser_process *parser);
int parser_process_greet(struct parser_process *parser);

/* Does not wait. A descriptor is -1 if the question comes without that file. */
int parser_process_send(const struct parser_process *parser, const struct parser_question *question,
                        int fd, int debug_fd);
/* Waits for the answer to a question of `kind`; -EBADMSG if parser_answer_check refuses it. Each
 * second of waiting adds the CPU time that the parser has used to `*cpu_ns`. */
int parser_process_receive(const struct parser_process *parser, enum question_kind kind,
                           struct parser_answer *answer, atomic_uint_fast64_t *cpu_ns);

/* Closes the channel, kills the process, and returns whether it is gone. One that waits for a file
 * system dies only when that answers: call this again later. */
bool parser_process_end(struct parser_process *process);

/* Its private memory. */
size_t parser_process_bytes(const struct parser_process *process);

/* A file may have taken control of the parser. Returns whether the answer is safe to use: its texts
 * end, its counts are within their arrays, and its rule is one that the unwinder knows. */
bool parser_answer_check(enum question_kind kind, const struct parser_answer *answer);
