/* push-driver URL QUEUE_BYTES WAIT_MS CREDENTIALS [LABEL...]
 *
 * Submits each path on standard input, then drains and prints the counts as JSON. An empty
 * CREDENTIALS is none. With the variable PUSH_OTLP set, it sends in that form. */
#include "collector/export/push.h"
#include "collector/user/message.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FIXED_ARGUMENTS = 5 };

static void notify(const char *message)
{
    message_print("%s", message);
}

int main(int argc, char **argv)
{
    if (argc < FIXED_ARGUMENTS)
        return EXIT_USAGE;
    const struct push_options options = {
        .url = argv[1],
        .format = getenv("PUSH_OTLP") ? PUSH_OTLP : PUSH_PYROSCOPE,
        .queue_limit_bytes = strtoull(argv[2], NULL, 10),
        .credentials_path = *argv[4] ? argv[4] : NULL,
        .labels = (const char *const *)argv + FIXED_ARGUMENTS,
        .label_count = (size_t)argc - FIXED_ARGUMENTS,
        .period_ns = 60 * NS_PER_SECOND,
        .notify = notify,
    };
    struct error error;
    struct push *push = NULL;
    if (push_start(&options, &push, &error))
        return message_failure(&error);
    for (char path[4096]; fgets(path, sizeof(path), stdin);) {
        path[strcspn(path, "\n")] = '\0';
        struct buffer bytes = {0};
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || file_read_all(fd, 1 << 30, &bytes))
            abort();
        close(fd);
        push_submit(push, &bytes);
        fprintf(stderr, "submitted %s\n", path);
    }
    struct push_counts counts = push_finish(push, strtoull(argv[3], NULL, 10) * NS_PER_MS);
    printf("{\"sent\": %" PRIu64 ", \"refused\": %" PRIu64 ", \"dropped\": %" PRIu64
           ", \"periods\": %" PRIu64 "}\n",
           counts.sent_samples, counts.refused_samples, counts.dropped_samples,
           counts.dropped_periods);
    return EXIT_SUCCESS;
}
