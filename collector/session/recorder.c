#include "collector/session/recorder.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/version.h"
#include "symbolizer/profile/recording_writer.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define FLUSH_PERIOD_NS NS_PER_SECOND
/* Early, so that `info` soon shows what became of each JVM. */
#define FIRST_FLUSH_NS (250 * NS_PER_MS)
/* Each segment spells out its names again, so they are not made shorter without need. */
#define USUAL_SEGMENT_NS (60 * NS_PER_SECOND)

enum {
    /* A segment of the usual length ends if it has this much in its tables. */
    SMALL_SEGMENT_BYTES = 2 << 20,
    LARGEST_SEGMENT_BYTES = 48 << 20,
    MOST_NOTES = 64,
};

struct recorder {
    const struct session_settings *settings;
    const char *sampler_name;
    /* Unix time less monotonic time. Fixed, so that setting the clock cannot reorder samples. */
    uint64_t unix_offset_ns;
    pthread_t thread;
    bool has_thread;
    atomic_uint_fast64_t sample_count;
    atomic_int failure;
    /* These four are the writing thread's. */
    struct error error;
    struct recording_writer *writer;
    uint64_t segment_start_ns;
    uint64_t next_rotation_ns;

    pthread_mutex_t lock;
    pthread_cond_t stop_wanted;
    bool stopping;
    struct segment segment;
    /* Holds counters only. */
    struct profile *totals;
    struct string_table *notes;
    VECTOR(uint32_t) lasting_notes;
    atomic_uint note_count;
    uint32_t shown_notes;
};

uint64_t recorder_unix_ns(const struct recorder *recorder, uint64_t monotonic_ns)
{
    return monotonic_ns + recorder->unix_offset_ns;
}

static void begin_segment(struct recorder *recorder, uint64_t now_ns)
{
    struct profile *profile = profile_new();
    const event_list *events = &recorder->settings->plan.events;
    for (size_t i = 0; i < events->count; i++)
        profile_add_event(profile, events->items[i].name, events->items[i].unit,
                          events->items[i].interval);
    struct utsname system = {0};
    uname(&system);
    profile_add_property(profile, "host", system.nodename);
    profile_add_property(profile, "kernel", system.release);
    profile_add_property(profile, "recorder", "asprof-sys " ASPROF_VERSION);
    profile_add_property(profile, "sampler", recorder->sampler_name);
    for (size_t i = 0; i < recorder->lasting_notes.count; i++)
        profile_add_property(profile, "note",
                             string_table_text(recorder->notes, recorder->lasting_notes.items[i]));
    recorder->segment = (struct segment){profile, recorder->segment.serial + 1};
    recorder->writer = recording_writer_new();
    recorder->segment_start_ns = now_ns;
}

static void write_taken(struct recorder *recorder, struct recording_writer *writer)
{
    const struct recording_sink *sink = &recorder->settings->sink;
    struct buffer bytes = {0};
    int result = recording_writer_compress(writer, &bytes);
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
           profile->threads.count * 96 + profile->processes.count * 256;
}

static bool is_segment_full(const struct recorder *recorder, uint64_t now_ns)
{
    bool is_old = now_ns >= recorder->segment_start_ns + USUAL_SEGMENT_NS;
    return table_bytes(recorder->segment.profile) >
           (is_old ? SMALL_SEGMENT_BYTES : LARGEST_SEGMENT_BYTES);
}

static void flush(struct recorder *recorder, uint64_t now_ns, bool is_last)
{
    const struct session_settings *settings = recorder->settings;
    bool rotates = !is_last && settings->loop_ns && now_ns >= recorder->next_rotation_ns;
    struct recording_writer *writer = recorder->writer;

    pthread_mutex_lock(&recorder->lock);
    struct profile *profile = recorder->segment.profile;
    bool ends_segment = rotates || (!is_last && is_segment_full(recorder, now_ns));
    profile_cover_time(profile, recorder_unix_ns(recorder, recorder->segment_start_ns),
                       recorder_unix_ns(recorder, now_ns));
    recording_writer_take(writer, profile, is_last || rotates);
    if (ends_segment)
        begin_segment(recorder, now_ns);
    pthread_mutex_unlock(&recorder->lock);

    write_taken(recorder, writer);
    if (ends_segment) {
        recording_writer_free(writer);
        profile_free(profile);
    }
    if (rotates && !recorder->failure) {
        uint64_t start_ns = now_ns - (now_ns - recorder->next_rotation_ns) % settings->loop_ns;
        recorder->next_rotation_ns = start_ns + settings->loop_ns;
        recorder->failure = settings->sink.rotate(
            settings->sink.context, recorder_unix_ns(recorder, start_ns), &recorder->error);
    }
}

/* Returns false once the recorder is stopping. */
static bool sleep_until(struct recorder *recorder, uint64_t due_ns)
{
    if (recorder->settings->loop_ns && recorder->next_rotation_ns < due_ns)
        due_ns = recorder->next_rotation_ns;
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->stopping &&
           thread_wait_until(&recorder->stop_wanted, &recorder->lock, due_ns)) {
    }
    bool running = !recorder->stopping;
    pthread_mutex_unlock(&recorder->lock);
    return running;
}

static void *run(void *argument)
{
    struct recorder *recorder = argument;
    uint64_t due_ns = recorder->segment_start_ns + FIRST_FLUSH_NS;
    while (!recorder->failure && sleep_until(recorder, due_ns)) {
        uint64_t now_ns = clock_monotonic_ns();
        uint64_t serial = recorder->segment.serial;
        flush(recorder, now_ns, false);
        /* A new file gets its first frame at once, so that it can take its name. */
        due_ns = serial != recorder->segment.serial ? now_ns : now_ns + FLUSH_PERIOD_NS;
    }
    return NULL;
}

int recorder_start(const struct session_settings *settings, const char *sampler_name,
                   struct recorder **out, struct error *error)
{
    struct recorder *recorder = memory_zeroed(1, sizeof(*recorder));
    uint64_t now_ns = clock_monotonic_ns();
    recorder->settings = settings;
    recorder->sampler_name = sampler_name;
    recorder->unix_offset_ns = clock_unix_ns() - now_ns;
    recorder->next_rotation_ns = now_ns + settings->loop_ns;
    recorder->totals = profile_new();
    recorder->notes = string_table_new();
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_cond_init(&recorder->stop_wanted, NULL);
    begin_segment(recorder, now_ns);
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

static void stop_thread(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->stopping = true;
    pthread_cond_signal(&recorder->stop_wanted);
    pthread_mutex_unlock(&recorder->lock);
    if (recorder->has_thread)
        pthread_join(recorder->thread, NULL);
    recorder->has_thread = false;
}

int recorder_finish(struct recorder *recorder, uint64_t end_ns, struct error *error)
{
    stop_thread(recorder);
    if (!recorder->failure)
        flush(recorder, end_ns, true);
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
    string_table_free(recorder->notes);
    vector_free(&recorder->lasting_notes);
    free(recorder);
}

const struct segment *recorder_lock(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    return &recorder->segment;
}

void recorder_unlock(struct recorder *recorder)
{
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_count(struct recorder *recorder, uint32_t process, const char *name, uint64_t amount)
{
    profile_count(recorder->segment.profile, process, name, amount);
    profile_count(recorder->totals, PROFILE_NO_PROCESS, name, amount);
}

void recorder_add_sample(struct recorder *recorder, struct profile_sample sample)
{
    sample.time_ns = recorder_unix_ns(recorder, sample.time_ns);
    profile_add_sample(recorder->segment.profile, &sample);
    recorder->sample_count += (uint64_t)sample.count;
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

const char *recorder_next_note(struct recorder *recorder)
{
    if (recorder->shown_notes == recorder->note_count)
        return NULL;
    pthread_mutex_lock(&recorder->lock);
    const char *note = string_table_text(recorder->notes, ++recorder->shown_notes);
    pthread_mutex_unlock(&recorder->lock);
    return note;
}
