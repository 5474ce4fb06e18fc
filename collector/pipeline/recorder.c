#include "collector/pipeline/recorder.h"

#include "bpf/sampler.h"
#include "collector/process/memory_budget.h"
#include "collector/procfs/host_name.h"
#include "collector/tags/tag_sets.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/version.h"
#include "symbolizer/formats/recording/recording_writer.h"
#include "symbolizer/profile/quality.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#define FLUSH_PERIOD_NS NS_PER_SECOND
/* Early, so that `info` soon shows what became of each JVM. */
#define FIRST_FLUSH_NS (250 * NS_PER_MS)
/* The output counts as blocked once a call of the sink has taken this long. */
#define BLOCKED_NS (250 * NS_PER_MS)

#define CAUSE_BLOCKED "output blocked"

enum {
    /* Each segment spells out its names again, so one this small is not ended by an eviction. */
    SMALL_SEGMENT_BYTES = 2 << 20,
    LARGEST_SEGMENT_BYTES = 64 << 20,
    MOST_NOTES = 64,
};

struct recorder {
    const struct session_settings *settings;
    const char *sampler_name;
    /* Unix time less monotonic time. Fixed, so that setting the clock cannot reorder samples. */
    uint64_t unix_offset_ns;
    /* Monotonic. UINT64_MAX until it has come. */
    atomic_uint_fast64_t end_ns;
    pthread_t thread;
    bool has_thread;
    atomic_uint_fast64_t sample_count;
    atomic_int failure;
    size_t most_segment_bytes;
    atomic_uint_fast64_t next_write_ns;
    /* When the writing thread called the sink, or 0. It stays set once that thread has ended. */
    atomic_uint_fast64_t sink_called_ns;
    /* These five are the writing thread's. */
    struct error error;
    struct recording_writer *writer;
    /* Of the segment that `writer` writes. */
    uint64_t writer_serial;
    uint64_t segment_start_ns;
    uint64_t next_rotation_ns;

    pthread_mutex_t lock;
    pthread_cond_t flush_wanted;
    pthread_cond_t flushed;
    bool is_paused;
    bool stopping;
    bool evicts;
    struct segment segment;
    /* These hold counters only: of what has been taken to be written, and of the rest. */
    struct profile *totals;
    struct profile *untaken;
    struct string_table *notes;
    VECTOR(uint32_t) lasting_notes;
    atomic_uint note_count;
    uint32_t taken_notes;
    atomic_uint shown_notes;
};

uint64_t recorder_unix_ns(const struct recorder *recorder, uint64_t monotonic_ns)
{
    return monotonic_ns + recorder->unix_offset_ns;
}

static uint64_t covered_unix_ns(const struct recorder *recorder, uint64_t monotonic_ns)
{
    uint64_t end_ns = recorder->end_ns;
    return recorder_unix_ns(recorder, MIN(monotonic_ns, end_ns));
}

static void begin_segment(struct recorder *recorder)
{
    struct profile *profile = profile_new();
    const event_list *events = &recorder->settings->plan.events;
    for (size_t i = 0; i < events->count; i++)
        profile_add_event(profile, events->items[i].name, events->items[i].unit,
                          events->items[i].interval);
    struct utsname system = {0};
    uname(&system);
    char host[HOST_NAME_BYTES];
    host_name_read(host);
    profile_add_property(profile, "host", host);
    profile_add_property(profile, "kernel", system.release);
    profile_add_property(profile, "recorder", "asprof-sys " ASPROF_VERSION);
    profile_add_property(profile, "sampler", recorder->sampler_name);
    for (size_t i = 0; i < recorder->lasting_notes.count; i++)
        profile_add_property(profile, "note",
                             string_table_text(recorder->notes, recorder->lasting_notes.items[i]));
    recorder->segment = (struct segment){profile, recorder->segment.serial + 1};
}

static void renew_writer(struct recorder *recorder)
{
    recording_writer_free(recorder->writer);
    recorder->writer = recording_writer_new();
}

static void write_taken(struct recorder *recorder)
{
    const struct recording_sink *sink = &recorder->settings->sink;
    struct buffer bytes = {0};
    int result = recording_writer_compress(recorder->writer, &bytes);
    recorder->sink_called_ns = clock_monotonic_ns();
    if (result)
        error_format(&recorder->error, "cannot compress the recording: %s", strerror(-result));
    else
        result = sink->write(sink->context, bytes.items, bytes.count, &recorder->error);
    recorder->failure = result;
    buffer_free(&bytes);
}

/* Roughly, with the indexes of the profile and of its writer. */
static size_t table_bytes(const struct profile *profile)
{
    return profile->stacks.count * 24 + profile->frames.count * 128 +
           profile->functions.count * 96 + string_table_count(profile->strings) * (size_t)96 +
           profile->threads.count * 96 + profile->processes.count * 256 + profile->tags.count * 256;
}

/* With the samples that wait, as large as they are while they are encoded. */
static size_t held_bytes(const struct recorder *recorder)
{
    const struct profile *profile = recorder->segment.profile;
    return table_bytes(profile) + sample_log_count(profile->samples) * 32;
}

static bool is_segment_over(const struct recorder *recorder, uint64_t now_ns)
{
    uint64_t longest_ns = recorder->settings->segment_ns;
    if (longest_ns && now_ns >= recorder->segment_start_ns + longest_ns)
        return true;
    if (recorder->segment.profile->tags.count > SEGMENT_MOST_TAGS / 2)
        return true;
    size_t most_bytes = recorder->most_segment_bytes;
    /* Room is left for the samples, so that a flush leaves no segment that is full again at once.
     */
    return table_bytes(recorder->segment.profile) >
           MIN(most_bytes / 4 * 3, recorder->evicts ? SMALL_SEGMENT_BYTES : SIZE_MAX);
}

static void add_untaken_to_totals(struct recorder *recorder)
{
    struct profile *untaken = recorder->untaken;
    for (size_t i = 0; i < untaken->counters.count; i++) {
        struct profile_counter *counter = &untaken->counters.items[i];
        if (counter->value)
            profile_count(recorder->totals, PROFILE_NO_PROCESS,
                          profile_text(untaken, counter->name), counter->value);
        counter->value = 0;
    }
}

/* Returns whether a new segment has begun. */
static bool flush(struct recorder *recorder, uint64_t now_ns, bool is_last)
{
    const struct session_settings *settings = recorder->settings;
    bool rotates = !is_last && settings->loop_ns && now_ns >= recorder->next_rotation_ns;

    pthread_mutex_lock(&recorder->lock);
    if (recorder->writer_serial != recorder->segment.serial)
        renew_writer(recorder);
    recorder->writer_serial = recorder->segment.serial;
    struct profile *profile = recorder->segment.profile;
    bool ends_segment = rotates || (!is_last && is_segment_over(recorder, now_ns));
    recorder->evicts = false;
    if (!recorder->is_paused)
        profile_cover_time(profile, covered_unix_ns(recorder, recorder->segment_start_ns),
                           covered_unix_ns(recorder, now_ns));
    recording_writer_take(recorder->writer, profile, is_last || rotates);
    add_untaken_to_totals(recorder);
    uint64_t sample_count = recorder->sample_count;
    if (ends_segment)
        begin_segment(recorder);
    pthread_cond_broadcast(&recorder->flushed);
    pthread_mutex_unlock(&recorder->lock);

    if (ends_segment) {
        profile_free(profile);
        recorder->segment_start_ns = now_ns;
    }
    write_taken(recorder);
    if ((ends_segment || is_last) && !recorder->failure && settings->sink.end_segment)
        settings->sink.end_segment(settings->sink.context, sample_count,
                                   covered_unix_ns(recorder, now_ns));
    if (rotates && !recorder->failure) {
        uint64_t start_ns = now_ns - (now_ns - recorder->next_rotation_ns) % settings->loop_ns;
        recorder->next_rotation_ns = start_ns + settings->loop_ns;
        recorder->failure = settings->sink.rotate(
            settings->sink.context, recorder_unix_ns(recorder, start_ns), &recorder->error);
    }
    if (!recorder->failure && !is_last)
        recorder->sink_called_ns = 0;
    return ends_segment;
}

/* Returns false once the recorder is stopping. */
static bool sleep_until(struct recorder *recorder, uint64_t due_ns)
{
    if (recorder->settings->loop_ns && recorder->next_rotation_ns < due_ns)
        due_ns = recorder->next_rotation_ns;
    recorder->next_write_ns = due_ns;
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->stopping && held_bytes(recorder) <= recorder->most_segment_bytes &&
           thread_wait_until(&recorder->flush_wanted, &recorder->lock, due_ns)) {
    }
    bool running = !recorder->stopping;
    pthread_mutex_unlock(&recorder->lock);
    return running;
}

static void *run(void *argument)
{
    struct recorder *recorder = argument;
    pthread_mutex_lock(&recorder->lock);
    while (recorder->is_paused && !recorder->stopping)
        pthread_cond_wait(&recorder->flush_wanted, &recorder->lock);
    pthread_mutex_unlock(&recorder->lock);
    uint64_t due_ns = recorder->segment_start_ns + FIRST_FLUSH_NS;
    while (!recorder->failure && sleep_until(recorder, due_ns)) {
        uint64_t now_ns = clock_monotonic_ns();
        /* A new file gets its first frame at once, so that it can take its name. */
        due_ns = flush(recorder, now_ns, false) ? now_ns : now_ns + FLUSH_PERIOD_NS;
    }
    return NULL;
}

static void set_start(struct recorder *recorder, uint64_t now_ns)
{
    recorder->next_rotation_ns = now_ns + recorder->settings->loop_ns;
    recorder->segment_start_ns = now_ns;
}

int recorder_start(const struct session_settings *settings, const char *sampler_name,
                   struct recorder **out, struct error *error)
{
    struct recorder *recorder = memory_zeroed(1, sizeof(*recorder));
    uint64_t now_ns = clock_monotonic_ns();
    recorder->settings = settings;
    recorder->sampler_name = sampler_name;
    recorder->unix_offset_ns = clock_unix_ns() - now_ns;
    recorder->end_ns = UINT64_MAX;
    recorder->is_paused = settings->plan.starts_paused;
    set_start(recorder, now_ns);
    recorder->most_segment_bytes =
        MIN(memory_budget_share(settings->plan.memory_bytes, MEMORY_FOR_SEGMENT),
            LARGEST_SEGMENT_BYTES);
    recorder->totals = profile_new();
    recorder->untaken = profile_new();
    recorder->notes = string_table_new();
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_cond_init(&recorder->flush_wanted, NULL);
    pthread_cond_init(&recorder->flushed, NULL);
    begin_segment(recorder);
    flush(recorder, now_ns, false);
    int result = recorder->failure
                     ? error_set(error, recorder->failure, "%s", recorder->error.message)
                     : thread_start(&recorder->thread, "asprof-write", run, recorder, error);
    recorder->has_thread = !result;
    if (result) {
        recorder_free(recorder);
        return result;
    }
    *out = recorder;
    return 0;
}

void recorder_resume(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    set_start(recorder, clock_monotonic_ns());
    recorder->is_paused = false;
    pthread_cond_signal(&recorder->flush_wanted);
    pthread_mutex_unlock(&recorder->lock);
}

static void stop_thread(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->stopping = true;
    pthread_cond_signal(&recorder->flush_wanted);
    pthread_mutex_unlock(&recorder->lock);
    if (recorder->has_thread)
        pthread_join(recorder->thread, NULL);
    recorder->has_thread = false;
}

void recorder_set_end(struct recorder *recorder, uint64_t end_ns)
{
    recorder->end_ns = end_ns;
}

int recorder_finish(struct recorder *recorder, struct error *error)
{
    stop_thread(recorder);
    if (!recorder->failure)
        flush(recorder, recorder->end_ns, true);
    return recorder->failure ? error_set(error, recorder->failure, "%s", recorder->error.message)
                             : 0;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    stop_thread(recorder);
    recording_writer_free(recorder->writer);
    profile_free(recorder->segment.profile);
    profile_free(recorder->totals);
    profile_free(recorder->untaken);
    string_table_free(recorder->notes);
    vector_free(&recorder->lasting_notes);
    free(recorder);
}

/* Under the lock. `sample` has a Unix time. */
static void add_lost_sample(struct recorder *recorder, uint32_t process,
                            struct profile_sample sample)
{
    struct profile *profile = recorder->segment.profile;
    sample.thread = profile_add_thread(profile, (struct profile_thread){.process = process});
    sample.stack = profile_add_stack(profile, PROFILE_EMPTY_STACK,
                                     profile_add_named_frame(profile, MARKER_LOST, FRAME_MARKER));
    profile_add_sample(profile, &sample);
}

/* All the samples that wait in a segment, as one run for each event. */
struct dropped_samples {
    struct profile_sample runs[SAMPLER_MAX_EVENTS];
    /* Samples with this stack have been counted as lost already. */
    uint32_t lost_stack;
    uint64_t newly_lost_count;
};

static int add_dropped(void *context, const struct profile_sample *sample)
{
    struct dropped_samples *dropped = context;
    struct profile_sample *run = &dropped->runs[sample->event];
    uint64_t end_ns = MAX(run->time_ns + run->span_ns, sample->time_ns + sample->span_ns);
    run->time_ns = run->time_ns ? MIN(run->time_ns, sample->time_ns) : sample->time_ns;
    run->span_ns = end_ns - run->time_ns;
    run->event = sample->event;
    run->count += sample->count;
    run->weight += sample->weight;
    if (sample->stack != dropped->lost_stack)
        dropped->newly_lost_count += (uint64_t)sample->count;
    return 0;
}

/* Under the lock. Begins a segment that has only the totals of the samples that were waiting. */
static void drop_segment(struct recorder *recorder)
{
    struct profile *profile = recorder->segment.profile, *untaken = recorder->untaken;
    struct dropped_samples dropped = {
        .lost_stack =
            profile_add_stack(profile, PROFILE_EMPTY_STACK,
                              profile_add_named_frame(profile, MARKER_LOST, FRAME_MARKER))};
    sample_log_visit(profile->samples, add_dropped, &dropped);
    profile_free(profile);
    begin_segment(recorder);

    profile_count(untaken, PROFILE_NO_PROCESS, COUNTER_LOST_PREFIX CAUSE_BLOCKED,
                  dropped.newly_lost_count);
    uint32_t process = profile_add_process(recorder->segment.profile, 0, 0);
    for (size_t i = 0; i < ARRAY_COUNT(dropped.runs); i++) {
        if (dropped.runs[i].count > 0)
            add_lost_sample(recorder, process, dropped.runs[i]);
    }
    for (size_t i = 0; i < untaken->counters.count; i++) {
        struct profile_counter *counter = &untaken->counters.items[i];
        const char *name = profile_text(untaken, counter->name);
        if (counter->value && text_starts_with(name, COUNTER_LOST_PREFIX))
            profile_count(recorder->segment.profile, process, name, counter->value);
        else
            counter->value = 0;
    }
}

/* Under the lock. A writing thread that only lacks CPU time is waited for. */
static void make_room(struct recorder *recorder)
{
    pthread_cond_signal(&recorder->flush_wanted);
    while (held_bytes(recorder) > 2 * recorder->most_segment_bytes) {
        uint64_t called_ns = recorder->sink_called_ns, now_ns = clock_monotonic_ns();
        if (called_ns && now_ns >= called_ns + BLOCKED_NS)
            drop_segment(recorder);
        else
            thread_wait_until(&recorder->flushed, &recorder->lock,
                              (called_ns ?: now_ns) + BLOCKED_NS);
    }
}

const struct segment *recorder_lock(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    if (held_bytes(recorder) > recorder->most_segment_bytes)
        make_room(recorder);
    return &recorder->segment;
}

void recorder_unlock(struct recorder *recorder)
{
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_count(struct recorder *recorder, uint32_t process, const char *name, uint64_t amount)
{
    profile_count(recorder->segment.profile, process, name, amount);
    profile_count(recorder->untaken, PROFILE_NO_PROCESS, name, amount);
}

void recorder_add_sample(struct recorder *recorder, struct profile_sample sample)
{
    sample.time_ns = recorder_unix_ns(recorder, sample.time_ns);
    profile_add_sample(recorder->segment.profile, &sample);
    recorder->sample_count += (uint64_t)sample.count;
}

void recorder_add_loss(struct recorder *recorder, uint32_t pid, const char *name,
                       struct profile_sample sample, const char *cause)
{
    if (sample.count <= 0)
        return;
    char *counter = memory_format(COUNTER_LOST_PREFIX "%s", cause);
    pthread_mutex_lock(&recorder->lock);
    struct profile *profile = recorder->segment.profile;
    uint32_t process = profile_add_process(profile, pid, 0);
    profile->processes.items[process].name = profile_add_text(profile, *name ? name : "unknown");
    sample.time_ns = covered_unix_ns(recorder, sample.time_ns);
    add_lost_sample(recorder, process, sample);
    recorder->sample_count += (uint64_t)sample.count;
    recorder_count(recorder, process, counter, (uint64_t)sample.count);
    pthread_mutex_unlock(&recorder->lock);
    free(counter);
}

void recorder_evict(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->evicts = true;
    pthread_mutex_unlock(&recorder->lock);
}

uint64_t recorder_next_write_ns(const struct recorder *recorder)
{
    return recorder->next_write_ns;
}

bool recorder_has_failed(const struct recorder *recorder)
{
    return recorder->failure != 0;
}

uint64_t recorder_sample_count(const struct recorder *recorder)
{
    return recorder->sample_count;
}

void recorder_summarize(struct recorder *recorder, struct quality_summary *summary)
{
    pthread_mutex_lock(&recorder->lock);
    add_untaken_to_totals(recorder);
    quality_summary_build(recorder->totals, PROFILE_NO_PROCESS, summary);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_note(struct recorder *recorder, bool lasting, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&recorder->lock);
    uint32_t count = string_table_count(recorder->notes);
    bool has_room = count < MOST_NOTES || (lasting && recorder->lasting_notes.count < MOST_NOTES);
    uint32_t id = string_table_add(
        recorder->notes,
        has_room ? text : "further notes are left out; 'asprof-sys info' shows those on JVMs");
    if (id == count && lasting) {
        vector_push(&recorder->lasting_notes, id);
        profile_add_property(recorder->segment.profile, "note",
                             string_table_text(recorder->notes, id));
    }
    recorder->note_count = string_table_count(recorder->notes) - 1;
    pthread_mutex_unlock(&recorder->lock);
}

bool recorder_has_shown_notes(const struct recorder *recorder)
{
    return recorder->shown_notes == recorder->note_count;
}

const char *recorder_next_note(struct recorder *recorder)
{
    recorder->shown_notes = recorder->taken_notes;
    if (recorder->taken_notes == recorder->note_count)
        return NULL;
    pthread_mutex_lock(&recorder->lock);
    const char *note = string_table_text(recorder->notes, ++recorder->taken_notes);
    pthread_mutex_unlock(&recorder->lock);
    return note;
}
