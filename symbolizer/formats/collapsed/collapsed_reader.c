#include "symbolizer/formats/collapsed/collapsed.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/collapsed/collapsed_frames.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/reading/line_reader.h"
#include "symbolizer/reading/marker_count.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

/* The first column of a file with two. */
#define BASE_EVENT "before"
#define COUNT_LIMIT 0x1p63

/* So much is held back, to see what kind of file it is before the profile changes. */
enum { OPENING_LINES = 1000, OPENING_BYTES = 4 << 20 };

struct stack_line {
    /* Without the count. */
    char *text;
    double count;
    uint64_t number;
};

struct collapsed_reader {
    const char *name;
    struct profile *profile;
    struct line_reader lines;
    struct collapsed_frames *frames;
    bool has_two_columns;
    uint32_t event;
    uint32_t base_event;
    uint64_t bad_count;
    uint64_t first_bad_number;
    char first_bad_end[48];
};

typedef VECTOR(struct stack_line) stack_lines;

/* Where the last word of `text` starts, if that is a count. */
static char *find_count(char *text, double *count)
{
    char *word = text + strlen(text);
    while (word > text && !isblank((unsigned char)word[-1]))
        word--;
    if (word == text || !*word || word[strspn(word, "0123456789.eE+-")])
        return NULL;
    char *end;
    *count = strtod(word, &end);
    return !*end && *count >= 0 && *count < COUNT_LIMIT ? word : NULL;
}

static void end_before_spaces(const char *text, char *end)
{
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
}

static bool take_count(char *text, double *count)
{
    char *word = find_count(text, count);
    if (word)
        end_before_spaces(text, word);
    return word;
}

static void note_bad_line(struct collapsed_reader *reader, const char *text)
{
    if (reader->bad_count++)
        return;
    size_t length = strlen(text);
    size_t shown =
        length < sizeof(reader->first_bad_end) ? length : sizeof(reader->first_bad_end) - 1;
    memcpy(reader->first_bad_end, text + length - shown, shown);
    reader->first_bad_number = reader->lines.number;
}

/* Returns 1, or 0 at the end or after `bad_limit` bad lines in all, or a negative errno. */
static int next_stack_line(struct collapsed_reader *reader, uint64_t bad_limit,
                           struct stack_line *line, struct error *error)
{
    struct buffer *bytes = &reader->lines.line;
    int result = 0;
    while (reader->bad_count < bad_limit && (result = line_reader_next(&reader->lines)) > 0) {
        char *text = (char *)buffer_text(bytes);
        bool is_text = strlen(text) == bytes->count;
        end_before_spaces(text, text + bytes->count);
        const char *start = text + strspn(text, " \t");
        if (is_text && (!*start || *start == '#' || text_starts_with(start, "//")))
            continue;
        *line = (struct stack_line){.text = text, .number = reader->lines.number};
        if (is_text && take_count(text, &line->count))
            return 1;
        note_bad_line(reader, text);
    }
    if (result >= 0)
        return 0;
    return error_set(error, result, "%s: line %" PRIu64 " is longer than %d MiB, so it is no stack",
                     reader->name, reader->lines.number, LINE_LIMIT_BYTES >> 20);
}

static int add_line(struct collapsed_reader *reader, struct stack_line line, struct error *error)
{
    struct profile_sample sample = {.event = reader->event, .count = line.count};
    double base_count = 0;
    bool has_base = reader->has_two_columns && take_count(line.text, &base_count);
    if (!collapsed_frames_parse(reader->frames, line.text, &sample))
        return error_set(error, -EFBIG,
                         "%s: line %" PRIu64 " has more than %d frames; shorten or remove it",
                         reader->name, line.number, COLLAPSED_DEPTH_LIMIT);
    if (sample.count > 0)
        profile_add_sample(reader->profile, &sample);
    if (collapsed_frames_marker(reader->frames))
        marker_count(reader->profile, collapsed_frames_marker(reader->frames), &sample);
    if (has_base && base_count > 0) {
        sample.event = reader->base_event;
        sample.count = base_count;
        profile_add_sample(reader->profile, &sample);
    }
    return 0;
}

static int read_opening(struct collapsed_reader *reader, stack_lines *opening, struct error *error)
{
    int result = 1;
    for (size_t size = 0; result > 0 && opening->count < OPENING_LINES && size < OPENING_BYTES;) {
        struct stack_line line;
        result = next_stack_line(reader, OPENING_LINES, &line, error);
        if (result > 0) {
            line.text = memory_copy_text(line.text);
            size += strlen(line.text);
            vector_push(opening, line);
        }
    }
    return result < 0 ? result : 0;
}

/* Prose has the odd line that ends in a number, and a name may end in one too. */
static int judge_opening(struct collapsed_reader *reader, const stack_lines *opening,
                         struct error *error)
{
    bool has_callers = false;
    reader->has_two_columns = true;
    for (size_t i = 0; i < opening->count; i++) {
        double count;
        has_callers |= strchr(opening->items[i].text, ';') != NULL;
        reader->has_two_columns &= find_count(opening->items[i].text, &count) != NULL;
    }
    if (!opening->count && !reader->bad_count)
        return error_set(error, -ENODATA, "%s holds no stacks, only comments and blank lines",
                         reader->name);
    if (reader->bad_count > opening->count * (has_callers ? 4 : 1) + (has_callers ? 8 : 0))
        return error_set(error, -ENOMSG,
                         "line %" PRIu64 " ends in '%s', where 'a;b;c 17' has its count",
                         reader->first_bad_number, reader->first_bad_end);
    reader->event = profile_add_event(reader->profile, DEFAULT_EVENT, WEIGHT_NANOSECONDS, 0);
    if (reader->has_two_columns) {
        reader->base_event = profile_add_event(reader->profile, BASE_EVENT, WEIGHT_NANOSECONDS, 0);
        profile_warn(reader->profile,
                     "%s has two counts on each line; reports use the second, and '-e " BASE_EVENT
                     "' picks the first",
                     reader->name);
    }
    return 0;
}

static int read_lines(struct collapsed_reader *reader, struct error *error)
{
    stack_lines opening = {0};
    int result = read_opening(reader, &opening, error);
    if (!result)
        result = judge_opening(reader, &opening, error);
    for (size_t i = 0; i < opening.count; i++) {
        if (!result)
            result = add_line(reader, opening.items[i], error);
        free(opening.items[i].text);
    }
    vector_free(&opening);

    struct stack_line line;
    while (!result && (result = next_stack_line(reader, UINT64_MAX, &line, error)) > 0)
        result = add_line(reader, line, error);
    return result;
}

int collapsed_read(struct stream *stream, struct profile *profile, struct error *error)
{
    struct collapsed_reader reader = {
        .name = stream_name(stream),
        .profile = profile,
        .frames = collapsed_frames_new(profile),
    };
    int result = line_reader_open(&reader.lines, stream, error);
    if (!result)
        result = read_lines(&reader, error);
    if (!result && reader.bad_count)
        profile_warn(profile,
                     "%s: left out %" PRIu64 " %s without a count such as 17 or 2.5 at the end; "
                     "line %" PRIu64 " ends in '%s'",
                     reader.name, reader.bad_count, reader.bad_count == 1 ? "line" : "lines",
                     reader.first_bad_number, reader.first_bad_end);
    collapsed_frames_free(reader.frames);
    line_reader_close(&reader.lines);
    return result;
}
