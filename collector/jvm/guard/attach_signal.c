#include "collector/jvm/guard/attach_signal.h"

#include "collector/kernel/task_facts.h"
#include "collector/procfs/maps.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The JDK's folder, with its last slash: libjvm is in HOME/lib/… or HOME/jre/lib/…. */
static void find_home(const char *libjvm, char home[PATH_MAX])
{
    size_t length = 0;
    for (const char *lib = libjvm; (lib = strstr(lib, "/lib/")); lib++)
        length = (size_t)(lib - libjvm);
    snprintf(home, PATH_MAX, "%.*s/", (int)length, libjvm);
    if (text_ends_with(home, "/jre/"))
        home[length - strlen("jre")] = '\0';
}

static bool runs_launcher(pid_t pid, const char *home)
{
    char path[32], program[PATH_MAX] = "";
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    return readlink(path, program, sizeof(program) - 1) > 0 && text_starts_with(program, home);
}

struct code_search {
    const char *home;
    /* The first file with code that is neither the JDK's nor the C runtime's, or "". */
    char foreign[PATH_MAX];
};

static void note_code(void *context, const struct file_mapping *mapping)
{
    static const char *const runtime[] = {
        "ld-*",
        "libc.so*",
        "libc-*",
        "libm.so*",
        "libm-*",
        "libdl.so*",
        "libdl-*",
        "libpthread*",
        "librt.so*",
        "librt-*",
        "libnss_*",
        "libz.so*",
        "libgcc_s*",
        "libstdc++*",
        "libasprof-*",
        "libresolv*",
        /* What the name services of libc bring along. */
        "libcap.so*",
        "libnsl*",
        "libpcre*",
        "libselinux*",
        "libsss_*",
        "libtirpc*",
    };
    struct code_search *search = context;
    bool is_known = !mapping->inode || text_starts_with(mapping->path, search->home);
    for (size_t i = 0; i < ARRAY_COUNT(runtime); i++)
        is_known |= text_matches(runtime[i], text_base_name(mapping->path));
    if (!is_known && !search->foreign[0])
        snprintf(search->foreign, sizeof(search->foreign), "%s", mapping->path);
}

/* Only BPF can see a handler. Java code cannot take SIGQUIT, so without native code of the
 * application's there is no need to. */
static int check_without_bpf(pid_t pid, const char *home, const struct error *cause,
                             struct error *error)
{
    struct code_search search = {.home = home};
    struct buffer maps = {0};
    int result = proc_read(pid, "maps", &maps);
    buffer_text(&maps);
    maps_parse((char *)maps.items, note_code, &search);
    buffer_free(&maps);
    if (!result && !search.foreign[0])
        return 0;
    return error_set(error, -EPERM,
                     "%s may have taken SIGQUIT, which an attach begins with, and that cannot be "
                     "checked (%s); %s",
                     search.foreign[0] ? search.foreign : "native code", cause->message,
                     geteuid() ? "run as root" : "start the JVM with -agentpath");
}

int attach_signal_check(const struct attach_subject *subject, pid_t *tid, struct error *error)
{
    const struct jvm_mappings *mappings = subject->mappings;
    char home[PATH_MAX];
    find_home(mappings->libjvm, home);
    /* HotSpot blocks the signal in all its threads but this one. Early builds of JDK 8 name no
     * threads; in the JDK's own launcher, the first thread only waits for the others. */
    *tid = proc_find_thread(subject->pid, "VM Thread")
               ?: (runs_launcher(subject->pid, home) ? subject->pid : 0);
    if (!*tid)
        return error_set(error, -ENOENT,
                         "the JVM is part of another program, and its own thread for SIGQUIT "
                         "cannot be told from that program's; start it with -agentpath");

    uint64_t handler;
    struct error cause;
    if (task_facts_signal_handler(subject->pid, SIGQUIT, &handler, &cause))
        return check_without_bpf(subject->pid, home, &cause, error);
    if (handler < mappings->libjvm_code_start || handler >= mappings->libjvm_code_end)
        return error_set(error, -EBUSY,
                         "the program has taken SIGQUIT from its JVM, and an attach begins with "
                         "that signal; start the JVM with -agentpath");
    return 0;
}
