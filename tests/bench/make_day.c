/* make_day RECORDING FOLDER MINUTES
 *
 * Writes what `record --loop 1m` would on a host whose two CPUs are busy with four JVMs, from a
 * recording of one JVM at a much shorter interval. Prints what the files hold, as JSON.
 *
 * The first minutes have the recording's own samples. A later sample repeats a random one of those,
 * or is a new variation of one. New stacks must keep coming as they do in a real program, where the
 * number of distinct stacks is a power of the number of samples. So that power is measured in the
 * recording and continued: once for stacks, and once for stacks without their lines and tiers. */
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/input.h"
#include "symbolizer/formats/recording/recording_writer.h"
#include "symbolizer/profile/profile_copy.h"

#include <err.h>
#include <math.h>
#include <stdio.h>

enum { JVMS = 4, SAMPLES_PER_SECOND = 200, INTERVAL_MS = 10 };
/* A new stack differs from an old one in up to this many frames at its leaf. */
enum { LONGEST_TAIL = 8, TRIES = 1000 };

typedef VECTOR(uint32_t) id_list;

struct drawn {
    uint32_t stack;
    uint32_t thread;
};

/* The stacks that have had samples, and how their number grew in the recording. */
struct distinct {
    VECTOR(bool) is_sampled;
    size_t count;
    size_t at_quarter;
    size_t at_end;
};

struct day {
    /* The recording, with the new stacks. */
    struct profile *real;
    size_t real_count;
    VECTOR(struct drawn) real_samples;
    size_t sample_count;
    /* Its "frames" are the functions of `real`. */
    struct profile *methods;
    /* By a stack of `real`. */
    id_list method_stacks;
    /* By function: the recording's stacks that end in it. */
    id_list *stacks_of;
    struct distinct with_lines, without_lines;
};

static size_t random_below(size_t limit)
{
    return (size_t)(drand48() * (double)limit);
}

static uint32_t function_of(const struct day *day, uint32_t stack)
{
    return day->real->frames.items[day->real->stacks.items[stack].frame].function;
}

static void index_new_stacks(struct day *day)
{
    vector_extend(&day->method_stacks, 1);
    for (uint32_t id = (uint32_t)day->method_stacks.count; id < day->real->stacks.count; id++) {
        uint32_t parent = day->method_stacks.items[day->real->stacks.items[id].parent];
        vector_push(&day->method_stacks,
                    profile_add_stack(day->methods, parent, function_of(day, id)));
    }
    vector_extend(&day->with_lines.is_sampled, day->real->stacks.count);
    vector_extend(&day->without_lines.is_sampled, day->methods->stacks.count);
}

static void count_distinct(const struct day *day, struct distinct *distinct, uint32_t stack)
{
    distinct->count += !distinct->is_sampled.items[stack];
    distinct->is_sampled.items[stack] = true;
    if (day->sample_count == day->real_count / 4)
        distinct->at_quarter = distinct->count;
    if (day->sample_count == day->real_count)
        distinct->at_end = distinct->count;
}

static void count_sample(struct day *day, uint32_t stack)
{
    index_new_stacks(day);
    day->sample_count++;
    count_distinct(day, &day->with_lines, stack);
    count_distinct(day, &day->without_lines, day->method_stacks.items[stack]);
}

static int add_real(void *context, const struct profile_sample *sample)
{
    struct day *day = context;
    vector_push(&day->real_samples, (struct drawn){sample->stack, sample->thread});
    count_sample(day, sample->stack);
    return 0;
}

static double power_of(const struct distinct *distinct)
{
    return log((double)distinct->at_end / (double)distinct->at_quarter) / log(4);
}

static bool lags(const struct day *day, const struct distinct *distinct)
{
    double growth = pow((double)day->sample_count / (double)day->real_count, power_of(distinct));
    return (double)distinct->count < (double)distinct->at_end * growth;
}

/* Takes frames off the leaf, and sets them on another call of their caller or, without `moves`,
 * puts them back on another line or tier of it. */
static uint32_t vary(struct day *day, uint32_t stack, bool moves)
{
    uint32_t tail[LONGEST_TAIL];
    size_t length = 0;
    for (size_t wanted = 1 + random_below(LONGEST_TAIL);
         length < wanted && day->real->stacks.items[stack].parent;
         stack = day->real->stacks.items[stack].parent)
        tail[length++] = day->real->stacks.items[stack].frame;
    if (!length)
        return stack;
    const id_list *alike = &day->stacks_of[function_of(day, stack)];
    uint32_t other = alike->items[random_below(alike->count)];
    stack = moves ? other
                  : profile_add_stack(day->real, day->real->stacks.items[stack].parent,
                                      day->real->stacks.items[other].frame);
    while (length > 0)
        stack = profile_add_stack(day->real, stack, tail[--length]);
    index_new_stacks(day);
    return stack;
}

static struct drawn draw(struct day *day)
{
    bool moves = lags(day, &day->without_lines);
    bool is_new = moves || lags(day, &day->with_lines);
    for (int i = 0; i < TRIES; i++) {
        struct drawn drawn = day->real_samples.items[random_below(day->real_count)];
        if (is_new)
            drawn.stack = vary(day, drawn.stack, moves);
        if (!is_new || !day->with_lines.is_sampled.items[drawn.stack]) {
            count_sample(day, drawn.stack);
            return drawn;
        }
    }
    errx(1, "the recording has too few stacks to make new ones from");
}

struct minute {
    const struct profile *real;
    struct profile *profile;
    /* From the ids of `real`. Frames are one more than their ids. */
    struct hash_map stacks;
    uint32_t *frames;
};

static uint32_t copy_stack(struct minute *minute, uint32_t id)
{
    const uint32_t *known = hash_map_find(&minute->stacks, &id);
    if (known || !id)
        return known ? *known : PROFILE_EMPTY_STACK;
    struct profile_stack stack = minute->real->stacks.items[id];
    uint32_t parent = copy_stack(minute, stack.parent), *frame = &minute->frames[stack.frame];
    if (!*frame)
        *frame = 1 + profile_copy_frame(minute->profile, minute->real, stack.frame);
    uint32_t copy = profile_add_stack(minute->profile, parent, *frame - 1);
    return *(uint32_t *)hash_map_put(&minute->stacks, &id, NULL) = copy;
}

static uint32_t copy_text(struct minute *minute, uint32_t text)
{
    return profile_add_text(minute->profile, profile_text(minute->real, text));
}

static void add_jvms(struct minute *minute)
{
    struct profile *profile = minute->profile;
    for (uint32_t id = 0; id < JVMS; id++) {
        char name[16];
        snprintf(name, sizeof(name), "Service%c", 'A' + id);
        profile_add_process(profile, 1000 + id, id);
        profile->processes.items[id].name = profile_add_text(profile, name);
        profile->processes.items[id].java_inlining =
            copy_text(minute, minute->real->processes.items[0].java_inlining);
        for (size_t i = 0; i < minute->real->counters.count; i++)
            profile_count(profile, id,
                          profile_text(minute->real, minute->real->counters.items[i].name), 1);
    }
}

static void add_sample(struct minute *minute, struct drawn drawn, uint64_t time_ns)
{
    struct profile_thread thread = minute->real->threads.items[drawn.thread];
    thread.process = (uint32_t)random_below(JVMS);
    thread.name = copy_text(minute, thread.name);
    struct profile_sample sample = {
        .time_ns = time_ns + random_below(NS_PER_SECOND / SAMPLES_PER_SECOND),
        .count = 1,
        .weight = INTERVAL_MS * NS_PER_MS,
        .thread = profile_add_thread(minute->profile, thread),
        .stack = copy_stack(minute, drawn.stack),
        .state = THREAD_RUNNING,
    };
    profile_add_sample(minute->profile, &sample);
}

/* As the collector does, it writes a block each second. */
static void write_minute(struct day *day, const char *folder, size_t number)
{
    struct minute minute = {day->real, profile_new(), HASH_MAP_OF(uint32_t, uint32_t),
                            memory_zeroed(day->real->frames.count, sizeof(uint32_t))};
    struct recording_writer *writer = recording_writer_new();
    profile_add_event(minute.profile, "cpu", WEIGHT_NANOSECONDS, INTERVAL_MS * NS_PER_MS);
    add_jvms(&minute);
    size_t at = number * 60 * SAMPLES_PER_SECOND;
    for (int second = 0; second < 60; second++) {
        for (int i = 0; i < SAMPLES_PER_SECOND; i++, at++) {
            add_sample(&minute, at < day->real_count ? day->real_samples.items[at] : draw(day),
                       day->real->start_ns + at * (NS_PER_SECOND / SAMPLES_PER_SECOND));
        }
        recording_writer_take(writer, minute.profile, second == 59);
    }
    struct buffer bytes = {0};
    char *path = memory_format("%s/minute-%04zu.data", folder, number);
    FILE *file = fopen(path, "w");
    if (!file || recording_writer_compress(writer, &bytes) ||
        fwrite(bytes.items, 1, bytes.count, file) != bytes.count || fclose(file))
        err(1, "cannot write %s", path);
    free(path);
    buffer_free(&bytes);
    recording_writer_free(writer);
    profile_free(minute.profile);
    hash_map_free(&minute.stacks);
    free(minute.frames);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: make_day RECORDING FOLDER MINUTES");
    static struct day day;
    day.real = profile_new();
    day.methods = profile_new();
    struct error error;
    if (input_read(argv[1], day.real, &error))
        errx(1, "%s", error.message);
    day.real_count = sample_log_count(day.real->samples);
    day.stacks_of = memory_zeroed(day.real->functions.count, sizeof(*day.stacks_of));
    for (uint32_t id = 1; id < day.real->stacks.count; id++)
        vector_push(&day.stacks_of[function_of(&day, id)], id);
    if (day.real_count < 4 || sample_log_visit(day.real->samples, add_real, &day))
        errx(1, "cannot read enough samples from %s", argv[1]);
    size_t minutes = strtoul(argv[3], NULL, 10);
    for (size_t number = 0; number < minutes; number++)
        write_minute(&day, argv[2], number);
    printf("{\"samples\": %zu, \"real samples\": %zu, \"stacks\": %zu, \"power\": %.2f, "
           "\"stacks without lines\": %zu, \"power without lines\": %.2f}\n",
           minutes * 60 * SAMPLES_PER_SECOND, day.real_count, day.with_lines.count,
           power_of(&day.with_lines), day.without_lines.count, power_of(&day.without_lines));
    return 0;
}
