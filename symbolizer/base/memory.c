#include "symbolizer/base/memory.h"

#include "symbolizer/base/huge_pages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char explanation[256];

void memory_explain_running_out(const char *message)
{
    snprintf(explanation, sizeof(explanation), "asprof-sys: %s\n", message);
}

void memory_run_out(void)
{
    if (*explanation) {
        fputs(explanation, stderr);
        _exit(EXIT_FAILURE);
    }
    fputs("asprof-sys: out of memory\n", stderr);
    abort();
}

static void *require(void *allocation)
{
    if (!allocation)
        memory_run_out();
    return allocation;
}

void *memory_zeroed(size_t count, size_t item_size)
{
    void *allocation = require(calloc(count ? count : 1, item_size ? item_size : 1));
    return huge_pages_advise(allocation, count * item_size);
}

void *memory_resize(void *old, size_t count, size_t item_size)
{
    void *allocation = require(reallocarray(old, count ? count : 1, item_size ? item_size : 1));
    return huge_pages_advise(allocation, count * item_size);
}

void *memory_copy(const void *bytes, size_t size)
{
    void *copy = memory_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *memory_copy_text(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return require(length < 0 ? NULL : text);
}
