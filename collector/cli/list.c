/* `list`: the JVMs on this host, and the events that can be recorded. */
#include "collector/cli/commands.h"
#include "collector/events/events.h"
#include "collector/jvm/jvm_list.h"
#include "collector/kernel/tracefs.h"
#include "collector/process/targets.h"
#include "collector/procfs/cgroup_name.h"
#include "collector/procfs/pods.h"
#include "collector/user/message.h"
#include "collector/user/options.h"
#include "collector/user/text_table.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/container_id.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct list_settings {
    bool jvms;
    bool events;
    bool tracepoints;
};

static const struct option_spec list_options[] = {
    {0, "jvms", NULL, "Only the JVMs", .offset = offsetof(struct list_settings, jvms)},
    {0, "events", NULL, "Only the events", .offset = offsetof(struct list_settings, events)},
    {0, "tracepoints", NULL, "The kernel's tracepoints, one to a line",
     .offset = offsetof(struct list_settings, tracepoints)},
    {0},
};

static void add_jvm(struct text_table *table, const struct jvm_description *jvm, bool shows_pod)
{
    char *cgroup = cgroup_name_of(jvm->pid);
    char *pod = shows_pod ? pods_name_of(cgroup) : NULL;
    char *container = container_id_short(cgroup);
    text_table_add(table, "%d", jvm->pid);
    text_table_add(table, "%s", jvm->name);
    text_table_add(table, "%s", jvm->version);
    text_table_add(table, "%s", jvm->user);
    text_table_add(table, "%s", *container ? container : "-");
    text_table_add(table, "%s", *cgroup ? cgroup : "-");
    if (shows_pod)
        text_table_add(table, "%s", pod ?: "-");
    free(pod);
    free(container);
    free(cgroup);
}

static int print_jvms(struct error *error)
{
    static const char *const titles[] = {"PID",       "NAME",   "VERSION", "USER",
                                         "CONTAINER", "CGROUP", "POD"};
    int result = targets_check_proc(error);
    if (result)
        return result;
    jvm_descriptions jvms = {0};
    jvm_list(&jvms);
    bool shows_pod = pods_are_listed();
    struct text_table table = text_table_begin(titles, ARRAY_COUNT(titles) - !shows_pod);
    for (size_t i = 0; i < jvms.count; i++)
        add_jvm(&table, &jvms.items[i], shows_pod);
    if (jvms.count)
        text_table_print(&table, stdout);
    else
        puts("No JVM was found.");
    if (geteuid() != 0)
        puts("Other users' JVMs show only with sudo.");
    text_table_free(&table);
    jvm_descriptions_free(&jvms);
    return 0;
}

/* Returns false, and says why, if the event that `probed` names cannot be recorded. */
static bool is_available(const char *probed, struct error *why)
{
    if (events_try(probed, why) == 0)
        return true;
    char *prefix = memory_format("event %s: ", probed);
    if (text_starts_with(why->message, prefix))
        error_format(why, "%s", why->message + strlen(prefix));
    free(prefix);
    return false;
}

static void add_event(struct text_table tables[2], const struct event_kind *kind)
{
    struct error why;
    bool available = is_available(kind->example ?: kind->name, &why);
    text_table_add(&tables[!available], "%s", kind->name);
    text_table_add(&tables[!available], "%s", available ? kind->description : why.message);
}

static void print_events(void)
{
    struct text_table tables[] = {
        text_table_begin((const char *const[]){"EVENT", "WHAT IT SAMPLES"}, 2),
        text_table_begin((const char *const[]){"ABSENT EVENT", "WHY"}, 2)};
    for (size_t i = 0; events_kind(i); i++)
        add_event(tables, events_kind(i));
    text_table_print(&tables[0], stdout);
    if (text_table_has_rows(&tables[1])) {
        putchar('\n');
        text_table_print(&tables[1], stdout);
    }
    text_table_free(&tables[0]);
    text_table_free(&tables[1]);
}

static void print_tracepoint(void *context, const char *tracepoint)
{
    fprintf(context, "%s\n", tracepoint);
}

static int run_list(int argc, char **argv)
{
    struct list_settings settings = {0};
    int status;
    if (!options_parse(&command_list, &settings, argc, argv, NULL, &status))
        return status;
    if (!settings.jvms && !settings.events && !settings.tracepoints)
        settings.jvms = settings.events = true;

    struct error error;
    if (settings.jvms && print_jvms(&error))
        return message_failure(&error);
    if (settings.jvms && settings.events)
        putchar('\n');
    if (settings.events)
        print_events();
    if (settings.tracepoints && tracefs_list(print_tracepoint, stdout, &error))
        return message_failure(&error);
    return EXIT_SUCCESS;
}

const struct command command_list = {
    .name = "list",
    .run = run_list,
    .summary = "List the JVMs on this host and the events available",
    .synopsis = "[OPTION...]",
    .description = "Lists the running JVMs, with the names that -p takes, and the events that "
                   "-e takes here.",
    .groups = (const struct option_group[]){{"Options", .specs = list_options}, {0}},
};
