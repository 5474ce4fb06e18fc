/* `check`: what works here, and how to mend what does not. It samples and signals nothing. */
#include "collector/cli/commands.h"
#include "collector/events/events.h"
#include "collector/jvm/agent/agent_entry.h"
#include "collector/jvm/agent/agent_settings.h"
#include "collector/jvm/jvm_list.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/kernel_names.h"
#include "collector/kernel/perf_sampler.h"
#include "collector/kernel/sampler_probe.h"
#include "collector/pipeline/settings.h"
#include "collector/process/image.h"
#include "collector/procfs/trace_rights.h"
#include "collector/user/options.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/profile/jdk_versions.h"
#include "symbolizer/profile/known_events.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

enum verdict {
    WORKS,
    /* A recording would hold less. */
    LIMITED,
    /* A recording would not start. */
    FAILS,
};

struct findings {
    size_t counts[FAILS + 1];
    bool lacks_perf_events;
};

static __attribute__((format(printf, 4, 5))) void
say(struct findings *findings, enum verdict verdict, const char *subject, const char *format, ...)
{
    static const char *const words[] = {"ok", "limited", "FAILS"};
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    struct buffer printable = {0};
    text_add_printable(&printable, text);
    printf("%-8s %-15s %s\n", words[verdict], subject, buffer_text(&printable));
    buffer_free(&printable);
    findings->counts[verdict]++;
}

static const char *remedy_for_rights(const char *as_root)
{
    return geteuid() ? "run with sudo" : as_root;
}

static void check_kernel(struct findings *findings)
{
    struct utsname system = {0};
    uname(&system);
    if (kernel_can_freeze())
        say(findings, LIMITED, "kernel",
            "Linux %s can freeze when BPF reads user memory; upgrade to 6.1.36, 6.3.10 or 6.4",
            system.release);
    else
        say(findings, WORKS, "kernel", "Linux %s has no known freeze", system.release);
}

/* Returns whether there are any. */
static bool check_perf_events(struct findings *findings)
{
    struct error error;
    if (events_try(DEFAULT_EVENT, &error)) {
        say(findings, FAILS, "perf events", "%s", error.message);
        return false;
    }
    const char *remedy = remedy_for_rights("give the container CAP_PERFMON");
    long paranoia = perf_event_setting("perf_event_paranoid", 2);
    if (sampler_probe_host())
        say(findings, WORKS, "perf events", "every process, with its time in the kernel");
    else
        say(findings, LIMITED, "perf events",
            "only your own processes%s (kernel.perf_event_paranoid is %ld); %s",
            perf_sampler_sees_kernel() ? "" : ", without their time in the kernel", paranoia,
            remedy);
    return true;
}

/* What `wall` and `threads` can see without BPF. */
static void check_polling(struct findings *findings)
{
    static const char subject[] = "wall, threads";
    if (sampler_probe_perf_events())
        say(findings, WORKS, subject, "/proc shows waiting threads, and perf events running ones");
    else
        say(findings, LIMITED, subject,
            "/proc shows waiting threads, but running ones have no stacks: %s",
            sampler_probe_perf_refusal());
    if (trace_rights_are_narrowed())
        say(findings, LIMITED, "tracing", "Java frames and waiting threads are out of reach: %s",
            trace_rights_refusal());
}

static void check_bpf(struct findings *findings)
{
    struct error cause;
    int result = events_try_bpf(DEFAULT_EVENT, &cause);
    if (result) {
        say(findings, LIMITED, "BPF",
            "%s; plain perf events stand in, without stalls, nativemem, nativelock, exceptions, "
            "parks, kprobes and uprobes; %s",
            cause.message,
            perf_event_is_locked_down() ? "boot with lockdown=integrity"
            : result == -EPERM          ? remedy_for_rights("allow it")
                                        : "boot a current kernel with BTF");
        check_polling(findings);
        return;
    }
    const char *helper = sampler_probe_lacked_helper(false);
    if (helper)
        say(findings, WORKS, "BPF", "the sampler loads, in its basic build: this kernel lacks %s",
            helper);
    else
        say(findings, WORKS, "BPF", "the sampler loads");
    const struct event_kind *kind;
    for (size_t i = 0; (kind = events_kind(i)); i++) {
        if (kind->prefix || !(kind->source.needs_bpf || kind->source.programs))
            continue;
        if (events_try(kind->name, &cause) ||
            (!kind->source.needs_bpf && events_try_bpf(kind->name, &cause)))
            say(findings, LIMITED, kind->name, "%s%s", cause.message,
                kind->source.uses_wall_clock ? "; /proc and plain perf events stand in" : "");
        else if (kind->source.uses_wall_clock && sampler_probe_lacked_helper(true))
            say(findings, WORKS, kind->name,
                "the basic build loads for this event, which then needs the right to trace: this "
                "kernel lacks bpf_copy_from_user_task");
        else
            say(findings, WORKS, kind->name, "the sampler loads for this event");
    }
}

static void check_extras(struct findings *findings)
{
    struct error error;
    if (events_try(tracepoint_kinds->example, &error))
        say(findings, LIMITED, "tracepoints", "%s", error.message);
    else
        say(findings, WORKS, "tracepoints", "'asprof-sys list --tracepoints' shows them");

    struct kernel_names *names = kernel_names_new();
    struct kernel_name name;
    if (kernel_names_find(names, 0, 0, &name) == -EPERM)
        say(findings, LIMITED, "kernel names",
            "/proc/kallsyms hides its addresses (kernel.kptr_restrict is %ld); %s",
            perf_event_setting("kptr_restrict", 0),
            remedy_for_rights("set that to 1, and give a container CAP_SYSLOG"));
    else
        say(findings, WORKS, "kernel names", "/proc/kallsyms shows its addresses");
    kernel_names_free(names);
}

static void check_agent(struct findings *findings, pid_t pid, struct hotspot *hotspot)
{
    /* What `record -e cpu,alloc,lock` would ask for. */
    struct agent_settings settings =
        agent_settings_for(&(struct agent_request){.pid = pid,
                                                   .max_depth = DEFAULT_MAX_DEPTH,
                                                   .signal_interval_ns = 10 * NS_PER_MS,
                                                   .alloc_interval_bytes = 1,
                                                   .want_monitors = true});
    struct error text;
    if (agent_entry_rehearse(pid, &settings, hotspot, &text))
        say(findings, LIMITED, "agent", "%s", text.message);
    else
        say(findings, WORKS, "agent", "%s", text.message);
}

static void check_walker(struct findings *findings, struct hotspot *hotspot)
{
    struct buffer caveat = {0};
    jdk_add_caveat(&caveat, hotspot_feature_version(hotspot));
    const char *fault = hotspot_object_fault(hotspot);
    if (fault)
        buffer_format(&caveat, "; its objects cannot be read: %s", fault);
    if (caveat.count)
        say(findings, LIMITED, "walker", "%s", buffer_text(&caveat));
    else
        say(findings, WORKS, "walker", "it knows the layout of HotSpot %s",
            hotspot_version(hotspot));
    buffer_free(&caveat);
}

static void check_jvm(struct findings *findings, struct image *image)
{
    struct hotspot *hotspot = NULL;
    struct error error;
    int result = image_open_hotspot(image, &hotspot, &error);
    char *name = (result ? NULL : jvm_name_from_command(hotspot_java_command(hotspot)))
                     ?: jvm_name(image->pid);
    say(findings, WORKS, "process", "%s (pid %d) can be sampled, and is a JVM", name ?: image->name,
        image->pid);
    free(name);
    if (result)
        say(findings, LIMITED, "walker", "%s; Java frames then need the agent", error.message);
    else
        check_walker(findings, hotspot);
    check_agent(findings, image->pid, hotspot);
    if (hotspot)
        hotspot_free(hotspot);
}

static void check_process(struct findings *findings, pid_t pid)
{
    struct error error;
    if (sampler_probe_process(pid, &error)) {
        say(findings, FAILS, "process", "%s", error.message);
        return;
    }
    struct elf_cache *modules = elf_cache_new();
    struct image *image = image_find(pid, modules);
    image_reload(image);
    if (image->maps_libjvm)
        check_jvm(findings, image);
    else
        say(findings, WORKS, "process", "%s (pid %d) can be sampled, and is no JVM", image->name,
            pid);
    image_free(image);
    elf_cache_free(modules);
}

static void check_all(struct findings *findings, const char *targets)
{
    struct error error;
    if (targets_check_proc(&error)) {
        say(findings, FAILS, "/proc", "%s", error.message);
        return;
    }
    check_kernel(findings);
    if (check_perf_events(findings)) {
        check_bpf(findings);
        check_extras(findings);
    } else {
        findings->lacks_perf_events = true;
        check_polling(findings);
    }
    pid_list pids = {0};
    if (targets && jvm_resolve_pids(targets, &pids, &error))
        say(findings, FAILS, "process", "%s", error.message);
    for (size_t i = 0; i < pids.count; i++)
        check_process(findings, pids.items[i]);
    vector_free(&pids);
}

static const struct option_spec specs[] = {
    {'p', "pid", "PID[,...]", "Also check these processes, or JVMs by main class or jar",
     .offset = 0, .offer = OFFER_JVMS},
    {0},
};

static int run_check(int argc, char **argv)
{
    const char *targets = NULL;
    int status;
    if (!options_parse(&command_check, &targets, argc, argv, NULL, &status))
        return status;
    struct findings findings = {0};
    check_all(&findings, targets);
    puts(findings.lacks_perf_events && findings.counts[FAILS] == 1
             ? "\nRecording would fail, except with -e wall."
         : findings.counts[FAILS]   ? "\nRecording would fail."
         : findings.counts[LIMITED] ? "\nRecording will work, within the limits above."
                                    : "\nRecording will work.");
    return findings.counts[FAILS] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_check = {
    .name = "check",
    .run = run_check,
    .summary = "Say what works here, and how to mend what does not",
    .synopsis = "[-p PID]",
    .description = "Says what this user can record on this kernel, and how to mend what they "
                   "cannot. It samples\nand attaches to nothing. The exit status is 1 if "
                   "recording would fail.",
    .groups = (const struct option_group[]){{"Options", .specs = specs}, {0}},
};
