#include "symbolizer/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, const char *format, ...)
{
    if (!error)
        return;
    struct error formatted;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof(formatted.message), format, arguments);
    va_end(arguments);
    *error = formatted;
}
