#include "symbolizer/formats/collapsed/collapsed_frames.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/suspects.h"
#include "symbolizer/reading/frame_text.h"

#include <ctype.h>
#include <string.h>

struct collapsed_frames {
    struct profile *profile;
    /* Each distinct text, and by its id the frame that it became. */
    struct string_table *texts;
    VECTOR(uint32_t) frames;
    const char *marker;
};

struct collapsed_frames *collapsed_frames_new(struct profile *profile)
{
    struct collapsed_frames *frames = memory_zeroed(1, sizeof(*frames));
    frames->profile = profile;
    frames->texts = string_table_new();
    vector_extend(&frames->frames, string_table_count(frames->texts));
    return frames;
}

void collapsed_frames_free(struct collapsed_frames *frames)
{
    if (!frames)
        return;
    string_table_free(frames->texts);
    vector_free(&frames->frames);
    free(frames);
}

static uint32_t make_frame(struct profile *profile, const char *text, enum frame_kind kind)
{
    uint32_t function = profile_add_function(profile, frame_text_function(profile, text, kind));
    return profile_add_frame(profile, (struct profile_frame){.function = function, .kind = kind});
}

static uint32_t find_frame(struct collapsed_frames *frames, char *text)
{
    uint32_t id = string_table_add(frames->texts, text);
    if (id == frames->frames.count)
        vector_push(&frames->frames, make_frame(frames->profile, text, frame_text_take_kind(text)));
    return frames->frames.items[id];
}

/* The length of the arguments of a Java descriptor, `(Ljava/lang/String;I)`, or 0. */
static size_t descriptor_length(const char *text)
{
    const char *at = text + 1;
    for (at += strspn(at, "[BCDFIJSZ"); *at == 'L'; at += strspn(at, "[BCDFIJSZ")) {
        at += strspn(at, FRAME_TEXT_JAVA_CHARACTERS);
        if (*at++ != ';')
            return 0;
    }
    return *at == ')' ? (size_t)(at - text) : 0;
}

/* A semicolon belongs to the name in a Java descriptor, and in a Rust array type: `[T; 4]`. */
static char *find_frame_end(char *text)
{
    size_t open_brackets = 0;
    for (;; text++) {
        text += strcspn(text, ";[](");
        if (*text == '(')
            text += descriptor_length(text);
        else if (*text == '[')
            open_brackets++;
        else if (*text == ']')
            open_brackets -= open_brackets > 0;
        else if (!*text || !open_brackets || text[1] != ' ')
            return text;
    }
}

/* The next name that is not empty, without the spaces around it, or NULL. */
static char *next_name(char **rest)
{
    char *name = *rest + strspn(*rest, "; \t");
    char *end = find_frame_end(name);
    *rest = *end ? end + 1 : end;
    while (end > name && isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return *name ? name : NULL;
}

/* Takes `[name KEYid]` or `[KEYid]` apart. Returns the name, or NULL if `text` is not such. */
static const char *take_label(char *text, const char *key, uint32_t *id)
{
    char *equals = text && *text == '[' ? strrchr(text, '=') : NULL;
    if (!equals || (size_t)(equals - text) < strlen(key) || !isdigit((unsigned char)equals[1]))
        return NULL;
    char *key_start = equals + 1 - strlen(key);
    char *end;
    unsigned long long number = strtoull(equals + 1, &end, 10);
    bool is_unnamed = key_start == text + 1;
    if (!text_starts_with(key_start, key) || (!is_unnamed && key_start[-1] != ' ') ||
        strcmp(end, "]") != 0 || number > UINT32_MAX)
        return NULL;
    *id = (uint32_t)number;
    key_start[is_unnamed ? 0 : -1] = '\0';
    return text + 1;
}

/* Moves `*name` on, past the process and thread frames. */
static uint32_t take_thread(struct profile *profile, char **name, char **rest)
{
    uint32_t pid = 0;
    const char *process_name = take_label(*name, "pid=", &pid);
    /* After an exec, one pid has two names. */
    uint64_t identity = process_name ? hash_bytes(process_name, strlen(process_name)) : 0;
    struct profile_thread thread = {.process = profile_add_process(profile, pid, identity)};
    if (process_name) {
        profile->processes.items[thread.process].name = profile_add_text(profile, process_name);
        *name = next_name(rest);
    }
    const char *thread_name = take_label(*name, "tid=", &thread.tid);
    if (thread_name) {
        thread.name = profile_add_text(profile, thread_name);
        *name = next_name(rest);
    }
    return profile_add_thread(profile, thread);
}

/* `text` is a list of them and a `]`. */
static uint32_t add_suspects(struct profile *profile, uint32_t stack, char *text)
{
    text[strlen(text) - 1] = '\0';
    VECTOR(char *) names = {0};
    for (char *name; names.count < SUSPECT_LIMIT && (name = strsep(&text, SUSPECTS_SEPARATOR));)
        if (*name)
            vector_push(&names, name);
    while (names.count)
        stack = profile_add_stack(profile, stack,
                                  make_frame(profile, names.items[--names.count], FRAME_SUSPECT));
    vector_free(&names);
    return stack;
}

bool collapsed_frames_parse(struct collapsed_frames *frames, char *text,
                            struct profile_sample *sample)
{
    struct profile *profile = frames->profile;
    char *name = next_name(&text);
    sample->thread = take_thread(profile, &name, &text);
    sample->stack = PROFILE_EMPTY_STACK;
    frames->marker = NULL;
    for (size_t depth = 0; name && depth < COLLAPSED_DEPTH_LIMIT; depth++) {
        if (depth && !*text && text_starts_with(name, SUSPECTS_PREFIX) &&
            text_ends_with(name, "]")) {
            sample->stack = add_suspects(profile, sample->stack, name + strlen(SUSPECTS_PREFIX));
            return true;
        }
        uint32_t id = find_frame(frames, name);
        struct profile_frame frame = profile->frames.items[id];
        if (frame.kind == FRAME_MARKER && !frames->marker)
            frames->marker = profile_text(profile, profile->functions.items[frame.function].name);
        sample->stack = profile_add_stack(profile, sample->stack, id);
        name = next_name(&text);
    }
    return !name;
}

const char *collapsed_frames_marker(const struct collapsed_frames *frames)
{
    return frames->marker;
}
