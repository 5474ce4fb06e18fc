#include "collector/jvm/guard/seccomp_check.h"

#include "collector/jvm/guard/agent_calls.h"
#include "collector/process/targets.h"
#include "collector/procfs/proc_files.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <unistd.h>

/* Returns 1 if some thread is confined, else 0 or a negative errno. */
static int is_confined(pid_t pid)
{
    static const char label[] = "\nSeccomp:";
    pid_list tids = {0};
    proc_list_threads(pid, &tids);
    struct buffer status = {0};
    int result = -ESRCH;
    for (size_t i = 0; i < tids.count && (result == 0 || result == -ESRCH); i++) {
        status.count = 0;
        int code = proc_read_thread(pid, tids.items[i], "status", &status);
        /* A kernel without seccomp has no such line. */
        const char *line = strstr(buffer_text(&status), label);
        if (code != -ENOENT && code != -ESRCH)
            result = code ? code : line && strtol(line + strlen(label), NULL, 10) != 0;
    }
    buffer_free(&status);
    vector_free(&tids);
    return result;
}

static bool is_harmless(uint32_t result, const struct agent_call *row)
{
    uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    int code = (int)(result & SECCOMP_RET_DATA);
    /* With an errno of 0, the call seems to have worked. */
    if (action == SECCOMP_RET_ERRNO)
        return code && (row->harmless_errno == AGENT_CALL_ANY_ERRNO || row->harmless_errno == code);
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

/* As "kills it on" and "may kill it on". The kernel kills for an action that it does not know. */
static const char *describe(uint32_t result, bool certain)
{
    switch (result & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ERRNO:
        return certain ? "denies" : "may deny";
    case SECCOMP_RET_TRAP:
        return certain ? "sends it SIGSYS on" : "may send it SIGSYS on";
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_USER_NOTIF:
        return certain ? "lets another process decide on" : "may let another process decide on";
    default:
        return certain ? "kills it on" : "may kill it on";
    }
}

static int check_call(const struct task_filter *chain, const struct agent_call *row, unsigned steps,
                      struct error *error)
{
    seccomp_results results = seccomp_filter_run(chain, &row->call);
    const uint32_t *worst = NULL;
    for (size_t i = 0; i < results.count; i++) {
        const uint32_t *result = &results.items[i];
        if (!is_harmless(*result, row) && (!worst || (int32_t)*result < (int32_t)*worst))
            worst = result;
    }
    bool by_attach = row->steps & steps & (AGENT_STEP_START_LISTENER | AGENT_STEP_ANSWER_ATTACH);
    if (worst)
        error_format(error, "the JVM's seccomp filter %s %s, which %s",
                     describe(*worst, results.count == 1), row->name,
                     by_attach ? "an attach makes it call" : "the agent calls");
    int code = worst ? -EACCES : 0;
    vector_free(&results);
    return code;
}

int seccomp_check_filters(const struct task_seccomp *seccomp, unsigned steps, struct error *error)
{
    if (seccomp->strict && steps)
        return error_set(error, -EACCES,
                         "a thread of the JVM is in seccomp's strict mode, which kills it on "
                         "nearly every system call");
    int result = 0;
    for (size_t i = 0; i < seccomp->chains.count; i++) {
        for (size_t row = 0; !result && row < agent_call_count; row++) {
            if (agent_calls[row].steps & steps)
                result = check_call(seccomp->chains.items[i], &agent_calls[row], steps, error);
        }
    }
    return result;
}

int seccomp_check(pid_t pid, unsigned steps, struct error *error)
{
    int result = steps ? is_confined(pid) : 0;
    if (result < 0)
        return error_set(error, result, "cannot tell whether the JVM has a seccomp filter: %s",
                         strerror(-result));
    if (result == 0)
        return 0;
    struct task_seccomp seccomp;
    struct error cause;
    result = task_facts_seccomp(pid, &seccomp, &cause);
    if (result)
        error_format(error, "the JVM has a seccomp filter that cannot be read (%s)%s",
                     cause.message, result == -EPERM && geteuid() ? "; run as root" : "");
    else
        result = seccomp_check_filters(&seccomp, steps, error);
    task_seccomp_free(&seccomp);
    return result;
}
