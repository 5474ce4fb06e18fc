#include "symbolizer/views/viewer/page_stalls.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/stall_frames.h"
#include "symbolizer/views/stalls/episodes.h"

#include <inttypes.h>

/* The longest. More would only paint over each other. */
enum { MOST_EPISODES = 20000 };

static void add_episode(struct buffer *out, const struct episodes *episodes,
                        const struct episode *episode, const struct hash_map *thread_ids,
                        struct string_table *texts)
{
    const struct report_source *source = &episodes->source;
    const struct table_thread thread = {
        naming_process(source->naming, source->profile->threads.items[episode->thread].process),
        naming_thread(source->naming, episode->thread)};
    struct buffer story = {0};
    episodes_add_story(episodes, episode, NULL, &story);
    uint32_t cause = string_table_add(texts, report_name(episodes->report, episode->parts.cause));
    buffer_format(out, "[%" PRId64 ",%" PRIu64 ",%u,%u,%u]",
                  (int64_t)(episode->time_ns - source->selection->start_ns), episode->duration_ns,
                  *(const uint32_t *)hash_map_find(thread_ids, &thread), cause,
                  string_table_add(texts, buffer_text(&story)));
    buffer_free(&story);
}

static void add_episodes(struct buffer *out, const struct episodes *episodes,
                         const struct sample_table *table)
{
    struct hash_map thread_ids = HASH_MAP_OF(struct table_thread, uint32_t);
    for (uint32_t i = 0; i < table->threads.count; i++)
        *(uint32_t *)hash_map_put(&thread_ids, &table->threads.items[i], NULL) = i;
    struct string_table *texts = string_table_new();
    buffer_format(out, "{\"count\":%zu,\"pauseThread\":\"%s\",\"episodes\":[", episodes->count,
                  STALL_ALL_THREADS);
    for (size_t i = 0; i < episodes->longest.count; i++) {
        buffer_add_text(out, i ? "," : "");
        add_episode(out, episodes, &episodes->longest.items[i], &thread_ids, texts);
    }
    buffer_add_text(out, "],\"texts\":[");
    for (uint32_t i = 0; i < string_table_count(texts); i++) {
        buffer_add_text(out, i ? "," : "");
        text_add_json(out, string_table_text(texts, i));
    }
    buffer_add_text(out, "]}");
    string_table_free(texts);
    hash_map_free(&thread_ids);
}

int page_stalls_add(struct buffer *out, const struct report *report,
                    const struct sample_table *table, struct error *error)
{
    struct episodes episodes = {0};
    int result = table->bucket_count && episodes_are_in(report)
                     ? episodes_build(report, MOST_EPISODES, &episodes, error)
                     : 0;
    if (!result && episodes.count)
        add_episodes(out, &episodes, table);
    else
        buffer_add_text(out, "null");
    episodes_free(&episodes);
    return result;
}
