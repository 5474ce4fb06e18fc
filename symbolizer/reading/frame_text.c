#include "symbolizer/reading/frame_text.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/quality.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *suffix;
    enum frame_kind kind;
} annotations[] = {
    {"_[j]", FRAME_COMPILED},    {"_[i]", FRAME_INLINED}, {"_[1]", FRAME_C1},
    {"_[0]", FRAME_INTERPRETED}, {"_[k]", FRAME_KERNEL},
};

/* `app/Main.js` is a path, though it has the form of a method. */
static const char *const file_extensions[] = {".so", ".js", ".ts",  ".py", ".rb",
                                              ".c",  ".h",  ".cpp", ".php"};

/* `java/lang/String.hashCode`, but not Go's `net/http.Serve`. */
static bool looks_like_java(const char *text)
{
    const char *class_name = text_base_name(text);
    const char *dot = strchr(class_name, '.');
    if (class_name == text || !isalpha((unsigned char)*text) || !dot || strchr(dot + 1, '.') ||
        text[strspn(text, FRAME_TEXT_JAVA_CHARACTERS "<>")])
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(file_extensions); i++) {
        if (strcmp(dot, file_extensions[i]) == 0)
            return false;
    }
    return isupper((unsigned char)*class_name) || strchr(class_name, '$');
}

/* The JVM ends a hidden class's name with its address, padded to 16 digits, unlike the offset in
 * `libc.so.6+0x2a1c0`. Before JDK 15 it has a decimal hash, and only these two stems tell. */
static bool names_hidden_class(const char *text)
{
    if (!isalpha((unsigned char)*text) || strpbrk(text, " :"))
        return false;
    for (const char *address = text; (address = strstr(address + 1, "0x"));) {
        if (strchr("./+", address[-1]) && strspn(address + 2, "0123456789abcdef") == 16 &&
            (address[-1] != '+' || address[18]))
            return true;
    }
    return strstr(text, "$$Lambda") || strstr(text, "LambdaForm$");
}

enum frame_kind frame_text_take_kind(char *text)
{
    for (size_t i = 0; i < ARRAY_COUNT(annotations); i++) {
        size_t suffix_length = strlen(annotations[i].suffix);
        if (strlen(text) > suffix_length && text_ends_with(text, annotations[i].suffix)) {
            text[strlen(text) - suffix_length] = '\0';
            return annotations[i].kind;
        }
    }
    if (strcmp(text, MARKER_TRUNCATED) == 0 || strcmp(text, MARKER_LOST) == 0 ||
        (text_starts_with(text, MARKER_INCOMPLETE_PREFIX) && text_ends_with(text, "]")))
        return FRAME_MARKER;
    return looks_like_java(text) || names_hidden_class(text) ? FRAME_JAVA : FRAME_UNKNOWN;
}

struct profile_function frame_text_function(struct profile *profile, const char *text,
                                            enum frame_kind kind)
{
    struct profile_function function = {0};
    const char *dot = frame_kind_is_java(kind) || kind == FRAME_SUSPECT
                          ? memrchr(text, '.', strcspn(text, "("))
                          : NULL;
    /* What starts with a digit is no method, but the end of an allocated hidden class's name. */
    bool has_class = dot && dot != text && dot[1] && !isdigit((unsigned char)dot[1]);
    if (has_class)
        function.owner = string_table_add_bytes(profile->strings, text, (size_t)(dot - text));
    function.name = profile_add_text(profile, has_class ? dot + 1 : text);
    return function;
}
