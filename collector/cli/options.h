/* Command-line options as tables, which also give --help. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

struct option_spec {
    /* 0 or NULL if the option has no such form. A table ends with a row without `help`. */
    char letter;
    const char *name;
    /* NULL if it takes no value. */
    const char *value_name;
    const char *help;
    /* Returns 0, or a negative errno with a message. If NULL, the field at `offset` in the settings
     * is set: a `bool` to true, or a `const char *` to the value. */
    int (*apply)(void *settings, const char *value, struct error *error);
    size_t offset;
};

struct option_group {
    const char *title;
    const struct option_spec *specs;
    void *settings;
};

struct command_syntax {
    const char *command;
    /* What follows the command's name, such as `[OPTION…] [INPUT…]`. */
    const char *synopsis;
    const char *description;
    /* An option hides any with the same letter or name in a later group. */
    const struct option_group *groups;
    size_t group_count;
    size_t most_operands;
    /* The first operand ends the options: it starts another program's command line. */
    bool operands_are_command;
};

/* The operands, with a NULL behind the last. Release with vector_free. */
typedef VECTOR(char *) operand_list;

/* Applies `argv`, whose first item is the command's name. Returns true if the command should run.
 * Otherwise the help or a usage error has been printed, and `*exit_status` is set. `operands` may
 * be NULL if the command takes none. */
bool options_parse(const struct command_syntax *syntax, int argc, char **argv,
                   operand_list *operands, int *exit_status);
