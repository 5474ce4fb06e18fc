/* `status`: the background recordings, and what they have said. */
#include "collector/background/run_state.h"
#include "collector/cli/commands.h"
#include "collector/user/message.h"
#include "collector/user/options.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <inttypes.h>

static void add_condition(struct buffer *out, const struct run_state *state, bool is_running,
                          pid_t pid)
{
    uint64_t end_ns = is_running ? clock_unix_ns() : state->end_unix_ns;
    uint64_t seconds =
        end_ns > state->start_unix_ns ? (end_ns - state->start_unix_ns) / NS_PER_SECOND : 0;
    if (!end_ns) {
        buffer_add_text(out, "killed");
        return;
    }
    buffer_format(out, "%s %" PRIu64 ":%02" PRIu64 ":%02" PRIu64,
                  is_running          ? "running for"
                  : state->has_failed ? "failed after"
                                      : "ended after",
                  seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (is_running && pid > 0)
        buffer_format(out, " as pid %d", pid);
    else if (is_running)
        buffer_add_text(out, " in another PID namespace");
}

static void add_files(struct buffer *out, const struct run_state *state)
{
    uint64_t total_bytes = 0;
    size_t count = 0;
    char *latest = NULL;
    for (size_t i = 0; i < state->files.count; i++) {
        uint64_t size_bytes;
        char *path = run_file_locate(&state->files.items[i], &size_bytes);
        if (!path)
            continue;
        free(latest);
        latest = path;
        total_bytes += size_bytes;
        count++;
    }
    text_add_printable(out, latest ? latest : state->files.items[state->files.count - 1].path);
    if (count > 1)
        buffer_format(out, " and %zu earlier", count - 1);
    if (count)
        buffer_format(out, " (%" PRIu64 " KB)", (total_bytes + 1023) / 1024);
    else
        buffer_add_text(out, " (gone)");
    free(latest);
}

static int print_recording(const struct run_folder *folder, const char *name)
{
    struct run_state state = {0};
    struct buffer text = {0};
    struct error error;
    pid_t pid;
    /* In this order, one that ends meanwhile is not taken for killed. */
    bool is_running = run_folder_is_running(folder, name, &pid);
    int status = run_state_load(&state, folder, name, &error) ? message_failure(&error) : 0;
    if (!status) {
        text_add_printable(&text, name);
        buffer_add_text(&text, ": ");
        add_condition(&text, &state, is_running, pid);
        buffer_add_text(&text, "\n  command:   asprof-sys start ");
        text_add_printable(&text, state.arguments);
        buffer_add_text(&text, "\n  recording: ");
        add_files(&text, &state);
        puts(buffer_text(&text));
        run_log_print(folder, name, stdout);
    }
    buffer_free(&text);
    run_state_free(&state);
    return status;
}

static int print_all(const struct run_folder *folder)
{
    run_names names = {0};
    int status = EXIT_SUCCESS;
    run_folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        fputs(i ? "\n" : "", stdout);
        status |= print_recording(folder, names.items[i]);
    }
    if (!names.count)
        puts("This user has no background recording.");
    run_names_free(&names);
    return status;
}

static const struct option_spec specs[] = {
    {0, "name", "NAME", "Only this one", .apply = run_name_set},
    {0},
};

static int run_status(int argc, char **argv)
{
    const char *name = NULL;
    int status;
    if (!options_parse(&command_status, &name, argc, argv, NULL, &status))
        return status;
    struct run_folder folder;
    struct error error;
    status = run_folder_open(&folder, &error) ? message_failure(&error)
             : name                           ? print_recording(&folder, name)
                                              : print_all(&folder);
    run_folder_close(&folder);
    return status;
}

const struct command command_status = {
    .name = "status",
    .run = run_status,
    .summary = "Show the background recordings",
    .synopsis = "[--name NAME]",
    .description = "Shows the recordings that 'start' began, running or ended, with their "
                   "files and messages.",
    .groups = (const struct option_group[]){{"Options", .specs = specs}, {0}},
};
