#include "collector/cli/options.h"

#include "collector/cli/message.h"
#include "symbolizer/base/buffer.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 100, FIRST_LONG_CODE = 256 };

struct bound_option {
    const struct option_spec *spec;
    const struct option_group *group;
};

/* The options that are not hidden, and getopt's view of them. A long option's code is
 * FIRST_LONG_CODE plus its index in `bound`. */
struct option_set {
    VECTOR(struct bound_option) bound;
    VECTOR(struct option) long_options;
    struct buffer letters;
};

static bool is_hidden(const struct option_set *set, const struct option_spec *spec)
{
    for (size_t i = 0; i < set->bound.count; i++) {
        const struct option_spec *earlier = set->bound.items[i].spec;
        if ((spec->letter && spec->letter == earlier->letter) ||
            (spec->name && earlier->name && strcmp(spec->name, earlier->name) == 0))
            return true;
    }
    return false;
}

static void collect(const struct command_syntax *syntax, struct option_set *set)
{
    /* `-` hands operands over in order, and `+` stops at the first. */
    buffer_add_text(&set->letters, syntax->operands_are_command ? "+:h" : "-:h");
    for (size_t i = 0; i < syntax->group_count; i++) {
        for (const struct option_spec *spec = syntax->groups[i].specs; spec->help; spec++) {
            if (is_hidden(set, spec))
                continue;
            int code = FIRST_LONG_CODE + (int)set->bound.count;
            int has_value = spec->value_name ? required_argument : no_argument;
            if (spec->letter)
                buffer_format(&set->letters, "%c%s", spec->letter, spec->value_name ? ":" : "");
            if (spec->name)
                vector_push(&set->long_options, (struct option){spec->name, has_value, NULL, code});
            vector_push(&set->bound, (struct bound_option){spec, &syntax->groups[i]});
        }
    }
    vector_push(&set->long_options, (struct option){"help", no_argument, NULL, 'h'});
    vector_push(&set->long_options, (struct option){0});
}

static void print_option(const struct option_spec *spec)
{
    int column =
        spec->letter ? printf("  -%c%s", spec->letter, spec->name ? ", " : "") : printf("      ");
    if (spec->name)
        column += printf("--%s", spec->name);
    if (spec->value_name)
        column += printf(" %s", spec->value_name);
    for (const char *word = spec->help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (column + 1 + length > HELP_WIDTH || (word == spec->help && column >= HELP_COLUMN - 1)) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
        word += length;
    }
    putchar('\n');
}

static void print_help(const struct command_syntax *syntax, const struct option_set *set)
{
    printf("Usage: asprof-sys %s %s\n\n%s\n", syntax->command, syntax->synopsis,
           syntax->description);
    for (size_t i = 0; i < set->bound.count; i++) {
        const struct bound_option *option = &set->bound.items[i];
        if (i == 0 || option->group != option[-1].group)
            printf("\n%s:\n", option->group->title);
        print_option(option->spec);
    }
}

static const struct bound_option *find(const struct option_set *set, int code)
{
    for (size_t i = 0; i < set->bound.count; i++) {
        if (code == FIRST_LONG_CODE + (int)i || (code && code == set->bound.items[i].spec->letter))
            return &set->bound.items[i];
    }
    return NULL;
}

static int apply(const struct bound_option *option, bool is_long, struct error *error)
{
    const struct option_spec *spec = option->spec;
    void *field = (char *)option->group->settings + spec->offset;
    if (!spec->apply) {
        if (spec->value_name)
            *(const char **)field = optarg;
        else
            *(bool *)field = true;
        return 0;
    }
    int result = spec->apply(option->group->settings, optarg, error);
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
static int apply_all(struct option_set *set, int argc, char **argv, operand_list *operands,
                     struct error *error)
{
    const char *letters = buffer_text(&set->letters);
    optind = 0;
    for (int code;
         (code = getopt_long(argc, argv, letters, set->long_options.items, NULL)) != -1;) {
        const struct bound_option *option = find(set, code);
        if (code == 'h')
            return 1;
        if (code == 1)
            vector_push(operands, optarg);
        else if (!option)
            return reject(code, argv[optind - 1], error);
        else if (apply(option, code >= FIRST_LONG_CODE, error))
            return -EINVAL;
    }
    for (int i = optind; i < argc; i++)
        vector_push(operands, argv[i]);
    return 0;
}

bool options_parse(const struct command_syntax *syntax, int argc, char **argv,
                   operand_list *operands, int *exit_status)
{
    struct option_set set = {0};
    operand_list found = {0};
    struct error error;
    collect(syntax, &set);
    int result = apply_all(&set, argc, argv, &found, &error);
    if (!result && found.count > syntax->most_operands)
        result = error_set(&error, -EINVAL, "unexpected argument '%s'",
                           found.items[syntax->most_operands]);
    if (result > 0) {
        print_help(syntax, &set);
        *exit_status = EXIT_SUCCESS;
    } else if (result < 0) {
        *exit_status = message_usage(syntax->command, &error);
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
