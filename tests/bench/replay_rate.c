/* replay_rate PID ROUNDS: how fast one core takes a JVM's snapshots through the collector.
 *
 * It keeps snapshots until they are as many as one drain brings on a host of 256 CPUs, then walks,
 * names and records them in one go. No snapshot is used twice, and the walker reads the live JVM.
 * After some rounds for warming, each prints a line of JSON. The linker sends the calls that hold
 * the recorder's lock through the wrappers below. */
#include "collector/cli/commands.h"
#include "collector/cli/record_options.h"
#include "collector/kernel/sampler.h"
#include "collector/pipeline/image_pipeline.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/recording/recording_writer.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum { WARMING_ROUNDS = 10, BATCHES_PER_ROUND = 10, DRAINS_PER_BATCH = 5, DRAIN_PERIOD_US = 20000 };

struct holds {
    uint64_t total_ns;
    uint64_t longest_ns;
};

/* Guarded by the recorder's lock. */
static struct holds worker_holds, writer_holds;
static uint64_t locked_ns;

static void add_hold(struct holds *holds, uint64_t start_ns)
{
    uint64_t held_ns = clock_monotonic_ns() - start_ns;
    holds->total_ns += held_ns;
    holds->longest_ns = MAX(holds->longest_ns, held_ns);
}

#define WRAP(function)                                                 \
    __typeof__(function) real_##function __asm__("__real_" #function), \
        timed_##function __asm__("__wrap_" #function)

WRAP(recorder_lock);
WRAP(recorder_unlock);
WRAP(recording_writer_take);

const struct segment *timed_recorder_lock(struct recorder *recorder)
{
    const struct segment *segment = real_recorder_lock(recorder);
    locked_ns = clock_monotonic_ns();
    return segment;
}

void timed_recorder_unlock(struct recorder *recorder)
{
    add_hold(&worker_holds, locked_ns);
    real_recorder_unlock(recorder);
}

void timed_recording_writer_take(struct recording_writer *writer, struct profile *profile,
                                 bool is_last)
{
    uint64_t start_ns = clock_monotonic_ns();
    real_recording_writer_take(writer, profile, is_last);
    add_hold(&writer_holds, start_ns);
}

static int discard(void *context, const void *bytes, size_t size, struct error *error)
{
    (void)context, (void)bytes, (void)size, (void)error;
    return 0;
}

struct bench {
    struct sampler *sampler;
    struct session_shared shared;
    struct image_pipeline *image_pipeline;
    observation_list kept;
};

static uint64_t own_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* The other threads are the one that writes, and that of the random clock. */
static uint64_t writer_cpu_ns(void)
{
    uint64_t own_ns = own_cpu_ns();
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

/* Returns the CPU time of the drains. */
static uint64_t keep_snapshots(struct bench *bench)
{
    uint64_t drain_ns = 0;
    bench->kept.count = 0;
    for (int i = 0; i < DRAINS_PER_BATCH; i++) {
        usleep(DRAIN_PERIOD_US);
        uint64_t start_ns = own_cpu_ns();
        sampler_drain(bench->sampler, &bench->kept);
        drain_ns += own_cpu_ns() - start_ns;
    }
    return drain_ns;
}

/* Returns the number of samples. */
static uint64_t record_snapshots(struct bench *bench)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < bench->kept.count; i++) {
        struct observation *observation = bench->kept.items[i];
        if (observation->kind <= OBSERVED_LOSS)
            image_pipeline_take(bench->image_pipeline, observation);
        samples += observation->kind == OBSERVED_SAMPLE;
        free(observation);
    }
    image_pipeline_end_batch(bench->image_pipeline, 0);
    return samples;
}

static void run_round(struct bench *bench, bool prints)
{
    struct recorder *recorder = bench->shared.recorder;
    struct quality_summary before, after;
    recorder_summarize(recorder, &before);
    uint64_t write_start_ns = writer_cpu_ns();
    uint64_t samples = 0, drain_ns = 0, work_ns = 0;
    for (int i = 0; i < BATCHES_PER_ROUND; i++) {
        drain_ns += keep_snapshots(bench);
        uint64_t start_ns = own_cpu_ns();
        samples += record_snapshots(bench);
        work_ns += own_cpu_ns() - start_ns;
    }
    recorder_summarize(recorder, &after);
    uint64_t incomplete =
        after.java_incomplete - before.java_incomplete + after.lost.total - before.lost.total;

    real_recorder_lock(recorder);
    if (prints)
        printf("{\"samples\": %" PRIu64 ", \"java_stacks\": %" PRIu64 ", \"incomplete\": %" PRIu64
               ", \"drain_ns\": %" PRIu64 ", \"work_ns\": %" PRIu64 ", \"write_ns\": %" PRIu64
               ", \"held_ns\": %" PRIu64 ", \"longest_hold_ns\": %" PRIu64
               ", \"taken_ns\": %" PRIu64 ", \"longest_take_ns\": %" PRIu64 "}\n",
               samples, after.java_walker - before.java_walker + incomplete, incomplete, drain_ns,
               work_ns, writer_cpu_ns() - write_start_ns, worker_holds.total_ns,
               worker_holds.longest_ns, writer_holds.total_ns, writer_holds.longest_ns);
    worker_holds = writer_holds = (struct holds){0};
    real_recorder_unlock(recorder);
    quality_summary_free(&before);
    quality_summary_free(&after);
}

int main(int argc, char **argv)
{
    elf_become_parser_if_asked();
    if (argc != 3) {
        fputs("usage: replay_rate PID ROUNDS\n", stderr);
        return 2;
    }
    /* The kept snapshots reuse their memory, as the collector's do. */
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    char *arguments[] = {"record", "--java", "outside", "-i", "200us", "-p", argv[1], NULL};
    struct record_options options = {0};
    int status;
    if (!record_options_parse(&options, &command_record, ARRAY_COUNT(arguments) - 1, arguments,
                              &status))
        return status;
    options.settings.sink.write = discard;

    struct error error;
    struct bench bench = {.shared = {.settings = &options.settings,
                                     .modules = elf_cache_new(),
                                     .kernel_names = kernel_names_new()}};
    if (sampler_start(&options.settings.plan, bench.shared.kernel_names, &bench.sampler, &error) ||
        recorder_start(&options.settings, "bpf", &bench.shared.recorder, &error))
        return message_failure(&error);
    bench.shared.bpf = sampler_bpf(bench.sampler);
    struct image *image =
        image_find(options.settings.plan.targets.pids.items[0], bench.shared.modules);
    bench.image_pipeline = image_pipeline_new(&bench.shared, image, NULL);
    image_reload(image);
    for (long round = -WARMING_ROUNDS; round < strtol(argv[2], NULL, 10); round++)
        run_round(&bench, round >= 0);
    return EXIT_SUCCESS;
}
