#include "collector/user/message.h"

#include "symbolizer/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void message_print(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    text_add_printable(&line, text);
    fprintf(stderr, "asprof-sys: %s\n", buffer_text(&line));
    buffer_free(&line);
}

int message_failure(const struct error *error)
{
    message_print("%s", error->message);
    return EXIT_FAILURE;
}

int message_usage(const char *command, const struct error *error)
{
    message_print("%s (see 'asprof-sys %s --help')", error->message, command);
    return EXIT_USAGE;
}
