/* Messages to the user: each one line on standard error, with foreign text made printable. */
#pragma once

#include "symbolizer/base/error.h"

enum { EXIT_USAGE = 2 };

/* Starts the line with the program's name. */
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints the error and returns EXIT_FAILURE. */
int message_failure(const struct error *error);
/* Prints the error with a pointer to the command's help, and returns EXIT_USAGE. */
int message_usage(const char *command, const struct error *error);
