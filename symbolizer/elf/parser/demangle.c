#include "symbolizer/elf/parser/demangle.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back references let a short symbol stand for gigabytes of text. */
enum { MAX_DEMANGLED_BYTES = 16 * 1024 };

static const char *const compiler_suffixes[] = {
    ".cold",       ".isra", ".part",   ".constprop", ".lto_priv",
    ".localalias", ".llvm", ".__uniq", ".abi0",
};

struct output {
    struct buffer *text;
    size_t start;
    jmp_buf too_long;
};

/* The length of the suffix at `text`, with its number, or 0. */
static size_t suffix_length(const char *text)
{
    for (size_t i = 0; i < ARRAY_COUNT(compiler_suffixes); i++) {
        if (!text_starts_with(text, compiler_suffixes[i]))
            continue;
        size_t length = strlen(compiler_suffixes[i]);
        size_t digits = text[length] == '.' ? strspn(text + length + 1, "0123456789") : 0;
        return digits ? length + 1 + digits : length;
    }
    return 0;
}

size_t demangle_stem_length(const char *symbol, size_t length)
{
    const char *end = symbol + length;
    for (const char *dot = symbol; dot < end && (dot = memchr(dot + 1, '.', end - dot - 1));) {
        const char *rest = dot;
        for (size_t suffix = 0; (suffix = suffix_length(rest));)
            rest += suffix;
        if (rest == end)
            return (size_t)(dot - symbol);
    }
    return length;
}

enum function_piece demangle_piece(const char *symbol)
{
    const char *suffixes = symbol + demangle_stem_length(symbol, strlen(symbol));
    if (strstr(suffixes, ".cold"))
        return PIECE_COLD;
    return strstr(suffixes, ".part") || strstr(suffixes, ".abi0") ? PIECE_INNER : PIECE_WHOLE;
}

static void add_piece(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    if (output->text->count - output->start + length > MAX_DEMANGLED_BYTES)
        longjmp(output->too_long, 1);
    buffer_add(output->text, piece, length);
}

/* The callback forms keep their state on the stack, so they can be left by a jump. */
static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
                          const char *name, struct buffer *out)
{
    struct output output = {.text = out, .start = out->count};
    if (setjmp(output.too_long) == 0) {
        if (demangler(name, DMGL_PARAMS | DMGL_ANSI, add_piece, &output))
            return true;
    }
    output.text->count = output.start;
    return false;
}

void demangle(const char *symbol, struct buffer *out)
{
    static const char stub[] = "@plt";
    char *name = memory_copy_text(symbol);
    bool is_stub = text_ends_with(name, stub);
    if (is_stub)
        name[strlen(name) - strlen(stub)] = 0;
    name[demangle_stem_length(name, strlen(name))] = 0;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    if (name[0] != '_' || (!try_demangler(rust_demangle_callback, name, out) &&
                           !try_demangler(cplus_demangle_v3_callback, name, out)))
        buffer_add_text(out, name);
    if (is_stub)
        buffer_add_text(out, stub);
    free(name);
}
