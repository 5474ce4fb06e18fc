#include "collector/user/options.h"

#include "collector/user/message.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 100, FIRST_LONG_CODE = 256 };

/* The options that are not hidden, and getopt's view of them. A long option's code is
 * FIRST_LONG_CODE plus its index in `bound`. */
struct option_set {
    command_options bound;
    VECTOR(struct option) long_options;
    struct buffer letters;
};

static void add_unless_hidden(command_options *options, struct command_option option)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct option_spec *earlier = &options->items[i].spec;
        if ((earlier->letter && earlier->letter == option.spec.letter) ||
            strcmp(earlier->name, option.spec.name) == 0)
            return;
    }
    vector_push(options, option);
}

void options_list(const struct command *command, command_options *options)
{
    for (const struct option_group *group = command->groups; group->title; group++) {
        option_table listed = {0};
        if (group->list_specs)
            group->list_specs(&listed);
        for (const struct option_spec *spec = listed.items ?: group->specs; spec->help; spec++)
            add_unless_hidden(options, (struct command_option){*spec, group});
        vector_free(&listed);
    }
}

char *options_fill_text(const char *text, text_filler *fill)
{
    if (!fill)
        return memory_copy_text(text);
    struct buffer filling = {0};
    fill(&filling);
    const char *gap = strstr(text, "{}");
    char *filled =
        memory_format("%.*s%s%s", (int)(gap - text), text, buffer_text(&filling), gap + 2);
    buffer_free(&filling);
    return filled;
}

static void collect(const struct command *command, struct option_set *set)
{
    /* `-` hands operands over in order, and `+` stops at the first. */
    buffer_add_text(&set->letters, command->operands == OPERANDS_COMMAND ? "+:h" : "-:h");
    options_list(command, &set->bound);
    for (size_t i = 0; i < set->bound.count; i++) {
        const struct option_spec *spec = &set->bound.items[i].spec;
        int has_value = spec->value_name ? required_argument : no_argument;
        if (spec->letter)
            buffer_format(&set->letters, "%c%s", spec->letter, spec->value_name ? ":" : "");
        vector_push(&set->long_options,
                    (struct option){spec->name, has_value, NULL, FIRST_LONG_CODE + (int)i});
    }
    vector_push(&set->long_options, (struct option){"help", no_argument, NULL, 'h'});
    vector_push(&set->long_options, (struct option){0});
}

static void print_option(const struct option_spec *spec)
{
    int column = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
    column += printf("--%s", spec->name);
    if (spec->value_name)
        column += printf(" %s", spec->value_name);
    char *help = options_fill_text(spec->help, spec->fill_help);
    for (const char *word = help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (column + 1 + length > HELP_WIDTH || (word == help && column >= HELP_COLUMN - 1)) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
        word += length;
    }
    putchar('\n');
    free(help);
}

static void print_help(const struct command *command, const struct option_set *set)
{
    char *description = options_fill_text(command->description, command->fill_description);
    printf("Usage: asprof-sys %s %s\n\n%s\n", command->name, command->synopsis, description);
    free(description);
    for (size_t i = 0; i < set->bound.count; i++) {
        const struct command_option *option = &set->bound.items[i];
        if (i == 0 || option->group != option[-1].group)
            printf("\n%s:\n", option->group->title);
        print_option(&option->spec);
    }
}

static const struct command_option *find(const struct option_set *set, int code)
{
    for (size_t i = 0; i < set->bound.count; i++) {
        if (code == FIRST_LONG_CODE + (int)i || (code && code == set->bound.items[i].spec.letter))
            return &set->bound.items[i];
    }
    return NULL;
}

static int apply(const struct command_option *option, void *settings, bool is_long,
                 struct error *error)
{
    const struct option_spec *spec = &option->spec;
    settings = (char *)settings + option->group->offset;
    void *field = (char *)settings + spec->offset;
    if (!spec->apply) {
        if (spec->value_name)
            *(const char **)field = optarg;
        else
            *(bool *)field = true;
        return 0;
    }
    int result = spec->apply(settings, optarg, error);
    if (result && is_long)
        error_format(error, "--%s: %s", spec->name, error->message);
    else if (result)
        error_format(error, "-%c: %s", spec->letter, error->message);
    return result;
}

/* Explains getopt's `:` or `?`. */
static int reject(int code, const char *argument, struct error *error)
{
    if (code == ':')
        return error_set(error, -EINVAL, "option '%s' needs a value", argument);
    if (optopt >= FIRST_LONG_CODE)
        return error_set(error, -EINVAL, "option '%s' takes no value", argument);
    if (optopt)
        return error_set(error, -EINVAL, "unknown option '-%c'", optopt);
    return error_set(error, -EINVAL, "unknown option '%s'", argument);
}

/* Returns 1 for --help. */
static int apply_all(struct option_set *set, void *settings, int argc, char **argv,
                     operand_list *operands, struct error *error)
{
    const char *letters = buffer_text(&set->letters);
    optind = 0;
    for (int code;
         (code = getopt_long(argc, argv, letters, set->long_options.items, NULL)) != -1;) {
        const struct command_option *option = find(set, code);
        if (code == 'h')
            return 1;
        if (code == 1)
            vector_push(operands, optarg);
        else if (!option)
            return reject(code, argv[optind - 1], error);
        else if (apply(option, settings, code >= FIRST_LONG_CODE, error))
            return -EINVAL;
    }
    for (int i = optind; i < argc; i++)
        vector_push(operands, argv[i]);
    return 0;
}

bool options_parse(const struct command *command, void *settings, int argc, char **argv,
                   operand_list *operands, int *exit_status)
{
    struct option_set set = {0};
    operand_list found = {0};
    struct error error;
    collect(command, &set);
    int result = apply_all(&set, settings, argc, argv, &found, &error);
    if (!result && found.count && command->operands == OPERANDS_NONE)
        result = error_set(&error, -EINVAL, "unexpected argument '%s'", found.items[0]);
    if (result > 0) {
        print_help(command, &set);
        *exit_status = EXIT_SUCCESS;
    } else if (result < 0) {
        *exit_status = message_usage(command->name, &error);
    } else if (operands) {
        vector_push(&found, NULL);
        found.count--;
        *operands = found;
        found = (operand_list){0};
    }
    vector_free(&found);
    vector_free(&set.bound);
    vector_free(&set.long_options);
    buffer_free(&set.letters);
    return result == 0;
}
