#include "symbolizer/profile/frame_name.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <ctype.h>
#include <string.h>

/* These two work on the first `length` bytes of `text`. */
static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length &&
           memcmp(text + length - suffix_length, suffix, suffix_length) == 0;
}

static size_t without_trailing(const char *text, size_t length, int (*is_wanted)(int))
{
    while (length > 0 && is_wanted((unsigned char)text[length - 1]))
        length--;
    return length;
}

/* A hidden class ends in its address, after `/`, `+` or `.` depending on who names it. JDK 8 and
 * JFR add a decimal hash. */
static size_t without_one_suffix(const char *name, size_t length)
{
    size_t start = without_trailing(name, length, isxdigit);
    if (start < length && start > 3 && ends_with(name, start, "0x") &&
        strchr("/+.", name[start - 3]))
        return start - 3;
    start = without_trailing(name, length, isdigit);
    if (start < length && start > 1 && strchr("/.", name[start - 1]))
        return start - 1;
    return length;
}

static size_t stable_length(const char *name, size_t length)
{
    length = without_one_suffix(name, without_one_suffix(name, length));
    size_t before_number = without_trailing(name, length, isdigit);
    return ends_with(name, before_number, "$$Lambda$") ? before_number - 1 : length;
}

static void add_class(struct buffer *out, const char *name, size_t length, bool simple)
{
    size_t element = length;
    while (ends_with(name, element, "[]"))
        element -= 2;
    size_t end = stable_length(name, element);
    size_t start = simple ? end : 0;
    while (start > 0 && name[start - 1] != '/' && name[start - 1] != '.')
        start--;
    buffer_add(out, name + start, end - start);
    buffer_add(out, name + element, length - element);
}

void frame_name_use_dots(struct buffer *name, size_t start)
{
    for (size_t i = start; i < name->count; i++) {
        if (name->items[i] == '/')
            name->items[i] = '.';
    }
}

static size_t without_qualifiers(const char *name, size_t length)
{
    static const char *const qualifiers[] = {" &&", " &", " volatile", " const"};
    for (size_t i = 0; i < ARRAY_COUNT(qualifiers); i++) {
        if (ends_with(name, length, qualifiers[i]))
            length -= strlen(qualifiers[i]);
    }
    return length;
}

size_t frame_name_length_without_arguments(const char *name)
{
    size_t whole = strlen(name);
    const char *clone = strstr(name, " [clone ");
    size_t at = without_qualifiers(name, clone ? (size_t)(clone - name) : whole);
    if (!ends_with(name, at, ")"))
        return whole;
    size_t open = 0;
    do {
        at--;
        if (name[at] == ')')
            open++;
        else if (name[at] == '(')
            open--;
    } while (open > 0 && at > 0);
    /* Not `(deleted)`, `name (note)`, or an `operator()` that has lost its arguments before. */
    if (at == 0 || name[at - 1] == ' ' || ends_with(name, at, "::operator"))
        return whole;
    return at;
}

/* A method that came as one text, `package/Class.method`, as in a collapsed file. */
static void add_joined_method(struct buffer *out, const char *name, bool simple)
{
    const char *dot = memrchr(name, '.', strcspn(name, "("));
    /* No method's name starts with a digit: that is a hidden class's suffix, and so a class. */
    bool has_method = dot && !isdigit((unsigned char)dot[1]);
    size_t class_length = has_method ? (size_t)(dot - name) : strcspn(name, "(");
    add_class(out, name, class_length, simple);
    buffer_add_text(out, name + class_length);
}

static void add_java(struct buffer *out, const struct profile *profile,
                     const struct profile_frame *frame, const struct naming_options *options)
{
    const struct profile_function *function = &profile->functions.items[frame->function];
    const char *name = profile_text(profile, function->name);
    const char *owner = profile_text(profile, function->owner);
    size_t start = out->count;
    if (frame->kind == FRAME_CLASS) {
        add_class(out, name, strlen(name), options->simple);
    } else if (*owner) {
        add_class(out, owner, strlen(owner), options->simple);
        buffer_add_u8(out, '.');
        buffer_add_text(out, name);
    } else {
        add_joined_method(out, name, options->simple);
    }
    if (options->signatures)
        buffer_add_text(out, profile_text(profile, function->signature));
    if (options->dotted)
        frame_name_use_dots(out, start);
}

static void add_native(struct buffer *out, const struct profile *profile,
                       const struct profile_frame *frame, const struct naming_options *options)
{
    const struct profile_function *function = &profile->functions.items[frame->function];
    const char *name = profile_text(profile, function->name);
    const char *library = profile_text(profile, function->owner);
    const char *address = profile_text(profile, function->signature);
    if (options->lines && text_starts_with(address, "0x")) {
        buffer_format(out, "%s+%s", library, address);
        return;
    }
    size_t length = strlen(library);
    bool names_library = strncmp(name, library, length) == 0 && strchr("+", name[length]);
    if (options->libraries && *library && !names_library)
        buffer_format(out, "%s`", library);
    if (frame->kind == FRAME_NATIVE && !options->signatures)
        buffer_add(out, name, frame_name_length_without_arguments(name));
    else if (strstr(name, "$$Lambda") || strstr(name, "LambdaForm$"))
        add_joined_method(out, name, false);
    else
        buffer_add_text(out, name);
}

void frame_name_add(struct buffer *out, const struct profile *profile, uint32_t frame,
                    const struct naming_options *options)
{
    const struct profile_frame *entry = &profile->frames.items[frame];
    size_t start = out->count;
    if (frame_kind_is_java(entry->kind) || entry->kind == FRAME_CLASS ||
        entry->kind == FRAME_SUSPECT)
        add_java(out, profile, entry, options);
    else
        add_native(out, profile, entry, options);
    if (out->count == start)
        buffer_add_text(out, "[unknown]");
    if (options->lines && entry->line)
        buffer_format(out, ":%u", entry->line);
}

const char *frame_name_annotation(enum frame_kind kind, const struct naming_options *options)
{
    static const char *const tiers[FRAME_KIND_COUNT] = {
        [FRAME_INTERPRETED] = "_[0]",
        [FRAME_C1] = "_[1]",
        [FRAME_COMPILED] = "_[j]",
        [FRAME_INLINED] = "_[i]",
    };
    if (kind == FRAME_KERNEL)
        return "_[k]";
    return options->annotate && kind < FRAME_KIND_COUNT && tiers[kind] ? tiers[kind] : "";
}
