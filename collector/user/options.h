/* Command-line options as tables, which also give --help, the man page and the completions. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

/* What a shell looks up to complete a value. */
enum option_offer { OFFER_NOTHING, OFFER_FILES, OFFER_CGROUPS, OFFER_JVMS, OFFER_EVENTS };

/* Gives what stands for `{}` in a text, such as a list made from another table. `out` is empty. */
typedef void text_filler(struct buffer *out);

struct option_spec {
    /* 0 if the option has no short form. A table ends with a row without `help`. */
    char letter;
    const char *name;
    /* NULL if it takes no value. */
    const char *value_name;
    const char *help;
    /* Returns 0, or a negative errno with a message. If NULL, the field at `offset` in the settings
     * is set: a `bool` to true, or a `const char *` to the value. */
    int (*apply)(void *settings, const char *value, struct error *error);
    size_t offset;
    text_filler *fill_help;
    enum option_offer offer;
    /* The values that complete it, with `|` or a comma and a space between them; or NULL. */
    const char *words;
    text_filler *fill_words;
};
typedef VECTOR(struct option_spec) option_table;

struct option_group {
    const char *title;
    const struct option_spec *specs;
    /* Of the options' settings, within those of the command. */
    size_t offset;
    /* In place of `specs`, for options that follow from another table. */
    void (*list_specs)(option_table *table);
};

enum command_operands {
    OPERANDS_NONE,
    OPERANDS_FILES,
    /* The first ends the options: it starts another program's command line. */
    OPERANDS_COMMAND,
};

struct command {
    const char *name;
    /* Gets the name as `argv[0]`, and returns the exit status. */
    int (*run)(int argc, char **argv);
    const char *summary;
    /* What follows the name, such as `[OPTION…] [INPUT…]`. */
    const char *synopsis;
    const char *description;
    text_filler *fill_description;
    /* Ends with a row without a title. An option hides any with the same letter or name in a later
     * group. */
    const struct option_group *groups;
    enum command_operands operands;
};

struct command_option {
    struct option_spec spec;
    const struct option_group *group;
};
typedef VECTOR(struct command_option) command_options;

/* Adds the options that are not hidden. */
void options_list(const struct command *command, command_options *options);
/* `text` with what `fill`, unless it is NULL, gives for its `{}`. Release with free(). */
char *options_fill_text(const char *text, text_filler *fill);

/* The operands, with a NULL behind the last. Release with vector_free. */
typedef VECTOR(char *) operand_list;

/* Applies `argv`, whose first item is the command's name. Returns true if the command should run.
 * Otherwise the help or a usage error has been printed, and `*exit_status` is set. `operands` may
 * be NULL if the command takes none. */
bool options_parse(const struct command *command, void *settings, int argc, char **argv,
                   operand_list *operands, int *exit_status);
