#include "symbolizer/elf/parser_process.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/descriptor_message.h"
#include "symbolizer/base/file.h"
#include "symbolizer/elf/module.h"
#include "symbolizer/elf/parser/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Counted in timeouts of one second and not read from a clock, so that the time during which the
 * whole collector is stopped or throttled counts little. */
enum { STALL_SECONDS = 5 };

static bool is_launcher(void)
{
    return strcmp(program_invocation_name, LAUNCHER_NAME) == 0;
}

void elf_become_parser_if_asked(void)
{
    if (is_launcher())
        launcher_run();
}

/* Returns the other end. */
static int open_channel(struct parser_process *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    *process = (struct parser_process){.channel_fd = ends[0]};
    return ends[1];
}

int parser_process_spawn_launcher(struct parser_process *launcher)
{
    /* A program that does not call elf_become_parser_if_asked would start itself without end. */
    int other_end = is_launcher() ? -ENOEXEC : open_channel(launcher);
    if (other_end < 0)
        return other_end;
    /* The environment may hold the credentials for --push. */
    int result = own_child_spawn((char *[]){(char[]){LAUNCHER_NAME}, NULL}, (char *[]){NULL},
                                 other_end, &launcher->pid);
    close(other_end);
    if (result)
        file_close(&launcher->channel_fd);
    return result;
}

/* A full socket means that the other process does not read, and is as good as dead. */
static int sort_send_result(int result)
{
    if (result == -ETOOMANYREFS)
        return -EMFILE;
    return !result || file_is_shortage(result) ? result : -EPIPE;
}

int parser_process_request(const struct parser_process *launcher, size_t memory_bytes,
                           struct parser_process *parser)
{
    int other_end = open_channel(parser);
    if (other_end < 0)
        return other_end;
    int result = descriptor_message_send(launcher->channel_fd, &memory_bytes, sizeof(memory_bytes),
                                         other_end);
    close(other_end);
    return sort_send_result(result);
}

static uint64_t cpu_time_ns(pid_t pid)
{
    clockid_t clock;
    return pid && clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

/* Fills what the message leaves of `out` with zeros. A process that runs is waited for, since the
 * kernel limits its CPU time. */
static int receive(const struct parser_process *process, void *out, size_t size,
                   atomic_uint_fast64_t *cpu_ns)
{
    uint64_t last_ns = 0;
    for (int idle_seconds = 0; idle_seconds < STALL_SECONDS;) {
        ssize_t got = recv(process->channel_fd, out, size, 0);
        if (got > 0) {
            memset((char *)out + got, 0, size - (size_t)got);
            return 0;
        }
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            return -EPIPE;
        if (errno == EINTR)
            continue;
        uint64_t used_ns = cpu_time_ns(process->pid);
        if (last_ns && used_ns > last_ns) {
            *cpu_ns += used_ns - last_ns;
            idle_seconds = 0;
        } else {
            idle_seconds++;
        }
        last_ns = used_ns;
    }
    /* If it has not even taken the question, it was stopped, and the file is not the cause. */
    int unread_bytes = 0;
    ioctl(process->channel_fd, SIOCOUTQ, &unread_bytes);
    return unread_bytes ? -EPIPE : -ETIMEDOUT;
}

int parser_process_greet(struct parser_process *parser)
{
    struct parser_greeting greeting = {0};
    atomic_uint_fast64_t no_progress = 0;
    int result = receive(parser, &greeting, sizeof(greeting), &no_progress);
    parser->pid = greeting.pid;
    return result ?: greeting.result;
}

int parser_process_send(const struct parser_process *parser, const struct parser_question *question,
                        int fd, int debug_fd)
{
    size_t size = offsetof(struct parser_question, symbol) + strlen(question->symbol);
    return sort_send_result(
        descriptor_message_send_all(parser->channel_fd, question, size, (int[]){fd, debug_fd}, 2));
}

static bool is_known_rule(const struct frame_rule *rule)
{
    for (size_t i = 0; i < FRAME_RULE_SAVED_COUNT; i++) {
        if (rule->saved[i].place > SAVED_IN_REGISTER || rule->saved[i].base >= REGISTER_COUNT)
            return false;
    }
    return rule->kind > FRAME_RULE_NO_CODE && rule->kind <= FRAME_RULE_NO_CALL &&
           rule->cfa_register < REGISTER_COUNT;
}

bool parser_answer_check(enum question_kind kind, const struct parser_answer *answer)
{
    const struct parser_headers *headers = &answer->headers;
    const struct elf_functions *functions = &answer->functions;
    if (kind == QUESTION_FUNCTIONS)
        return functions->count <= ELF_FUNCTIONS_MAX &&
               !functions->near_names[sizeof(functions->near_names) - 1];
    if (kind != QUESTION_HEADERS)
        return !answer->text[sizeof(answer->text) - 1] &&
               (kind != QUESTION_RULE || is_known_rule(&answer->rule));
    /* The link becomes part of a path that the collector opens. */
    return headers->build_id.size <= ELF_BUILD_ID_MAX &&
           headers->segment_count <= ELF_SEGMENTS_MAX &&
           !headers->debug_link[sizeof(headers->debug_link) - 1] &&
           !strchr(headers->debug_link, '/');
}

int parser_process_receive(const struct parser_process *parser, enum question_kind kind,
                           struct parser_answer *answer, atomic_uint_fast64_t *cpu_ns)
{
    int result = receive(parser, answer, sizeof(*answer), cpu_ns);
    return result ?: parser_answer_check(kind, answer) ? 0 : -EBADMSG;
}

bool parser_process_end(struct parser_process *process)
{
    file_close(&process->channel_fd);
    /* Only while it is our child is the pid sure to be its own. */
    if (process->pid && waitpid(process->pid, NULL, WNOHANG) == 0)
        kill(process->pid, SIGKILL);
    else
        process->pid = 0;
    return !process->pid;
}

/* statm: size resident shared …, in pages. */
size_t parser_process_bytes(const struct parser_process *process)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/statm", process->pid);
    struct buffer text = {0};
    file_read_at(AT_FDCWD, path, 4096, &text);
    char *field = strchrnul(buffer_text(&text), ' ');
    size_t resident = strtoul(field, &field, 10);
    size_t shared = strtoul(field, NULL, 10);
    buffer_free(&text);
    return (resident - shared) * (size_t)getpagesize();
}
