#include "collector/procfs/thread_peek.h"

#include "collector/procfs/kernel_number.h"
#include "collector/procfs/proc_files.h"
#include "collector/procfs/proc_folder.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };

static int plain_errno(int code)
{
    return code == -ENOENT ? -ESRCH : code == -EPERM ? -EACCES : code;
}

static int open_file(const struct thread_peek *peek, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", peek->pid, peek->tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? plain_errno(-errno) : fd;
}

/* Opening costs more than reading, so `*fd` stays open while half of all descriptors are free. */
static int read_line(const struct thread_peek *peek, const char *name, int *fd,
                     char line[LINE_BYTES])
{
    bool is_new = *fd < 0;
    int opened = is_new ? open_file(peek, name) : *fd;
    if (opened < 0)
        return opened;
    ssize_t size = pread(opened, line, LINE_BYTES - 1, 0);
    int result = size < 0 ? plain_errno(-errno) : 0;
    line[size < 0 ? 0 : size] = '\0';
    *fd = opened;
    if (is_new && opened > getdtablesize() / 2)
        file_close(fd);
    return result;
}

void thread_peek_close(struct thread_peek *peek)
{
    file_close(&peek->turns_fd);
    file_close(&peek->position_fd);
}

static int count_switches(const struct thread_peek *peek, uint64_t *count)
{
    struct buffer status = {0};
    uint64_t voluntary = 0, forced = 0;
    int result = proc_read_thread(peek->pid, peek->tid, "status", &status);
    kernel_number_find(buffer_text(&status), "voluntary_ctxt_switches:", &voluntary);
    kernel_number_find(buffer_text(&status), "nonvoluntary_ctxt_switches:", &forced);
    buffer_free(&status);
    *count = voluntary + forced;
    return plain_errno(result);
}

/* `schedstat` has the time on a CPU, the time of waiting for one, and the number of turns. Some
 * kernels lack it, or fill it with zeros. */
int thread_peek_turns(struct thread_peek *peek, struct thread_turns *turns)
{
    char line[LINE_BYTES] = "";
    read_line(peek, "schedstat", &peek->turns_fd, line);
    const char *last = strrchr(line, ' ');
    uint64_t arrivals = last ? strtoull(last, NULL, 10) : 0;
    *turns = (struct thread_turns){strtoull(line, NULL, 10) + arrivals, arrivals > 0};
    return arrivals ? 0 : count_switches(peek, &turns->count);
}

/* The line is `running`, or it ends in the stack pointer and the pc. */
int thread_peek_position(struct thread_peek *peek, struct registers *registers)
{
    char line[LINE_BYTES] = "";
    int result = read_line(peek, "syscall", &peek->position_fd, line);
    const char *pc = strrchr(line, ' ');
    const char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return result ?: -EBUSY;
    registers->value[REGISTER_SP] = strtoull(sp, NULL, 16);
    registers->value[REGISTER_PC] = strtoull(pc, NULL, 16);
    registers->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    return 0;
}

int thread_peek_stat(const struct thread_peek *peek, struct thread_stat *stat)
{
    struct buffer file = {0};
    int result = proc_read_thread(peek->pid, peek->tid, "stat", &file);
    const char *text = buffer_text(&file), *name_end = strrchr(text, ')');
    uint64_t code = proc_stat_field(text, PROC_STAT_START_CODE);
    uint64_t stack = proc_stat_field(text, PROC_STAT_START_STACK);
    *stat = (struct thread_stat){.state = name_end && name_end[1] ? name_end[2] : '?',
                                 .has_memory = proc_stat_field(text, PROC_STAT_MEMORY_BYTES) > 0,
                                 .program = code && stack ? code + stack : 0};
    buffer_free(&file);
    return plain_errno(result);
}

ssize_t thread_peek_memory(const struct thread_peek *peek, uint64_t address, void *out, size_t size)
{
    int fd = open_file(peek, "mem");
    if (fd < 0)
        return fd;
    ssize_t got = pread(fd, out, size, (off_t)address);
    close(fd);
    return got > 0 ? got : -EFAULT;
}

struct stack_mapping thread_peek_find_stack(const file_mappings *mappings, uint64_t sp)
{
    size_t index = search_first(i, mappings->count, mappings->items[i].end > sp);
    if (index == mappings->count || mappings->items[index].start > sp)
        return (struct stack_mapping){0};
    return (struct stack_mapping){mappings->items[index].start, mappings->items[index].end};
}
