/* The man page's section on each command. */
#include "collector/cli/commands.h"
#include "packaging/help/help_files.h"

#include <stdio.h>
#include <string.h>

static void print_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            putchar('\\');
        putchar(*text);
    }
    fputs(after, stdout);
}

static bool has_option(const struct command *command, const struct option_spec *spec)
{
    command_options options = {0};
    options_list(command, &options);
    bool found = false;
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *other = &options.items[i].spec;
        found |= strcmp(other->name, spec->name) == 0 && strcmp(other->help, spec->help) == 0;
    }
    vector_free(&options);
    return found;
}

/* An option that several commands have is described once: under report, or else under the first. */
static const struct command *home_of(const struct option_spec *spec)
{
    if (has_option(&command_report, spec))
        return &command_report;
    const struct command *const *command = commands;
    while (!has_option(*command, spec))
        command++;
    return *command;
}

/* Indented lines are examples. */
static void print_description(const struct command *command)
{
    char *text = options_fill_text(command->description, command->fill_description);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line == ' ')
            print_roff(".EX\n", line, "\n.EE\n");
        else if (*line)
            print_roff("\\&", line, "\n");
        else
            puts(".PP");
    }
    free(text);
}

static void print_option(const struct option_spec *spec)
{
    puts(".TP");
    if (spec->letter)
        printf("\\fB\\-%c\\fR, ", spec->letter);
    print_roff("\\fB\\-\\-", spec->name, "\\fR");
    if (spec->value_name)
        print_roff(" \\fI", spec->value_name, "\\fR");
    char *help = options_fill_text(spec->help, spec->fill_help);
    print_roff("\n\\&", help, ".\n");
    free(help);
}

static void print_borrowed(const command_options *options, const struct command *home)
{
    size_t count = 0;
    for (size_t i = 0; i < options->count; i++) {
        if (home_of(&options->items[i].spec) != home)
            continue;
        if (!count)
            print_roff(".PP\nAs for \\fB", home->name, "\\fR:");
        print_roff(count++ ? ", \\fB\\-\\-" : " \\fB\\-\\-", options->items[i].spec.name, "\\fR");
    }
    if (count)
        puts(".");
}

static void print_options(const struct command *command)
{
    command_options options = {0};
    options_list(command, &options);
    const struct option_group *titled = NULL;
    for (size_t i = 0; i < options.count; i++) {
        const struct command_option *option = &options.items[i];
        if (home_of(&option->spec) != command)
            continue;
        if (option->group != titled && strcmp(option->group->title, "Options") != 0)
            print_roff(".PP\n", option->group->title, ":\n");
        titled = option->group;
        print_option(&option->spec);
    }
    for (const struct command *const *home = commands; *home; home++) {
        if (*home != command)
            print_borrowed(&options, *home);
    }
    vector_free(&options);
}

void man_print_commands(void)
{
    for (const struct command *const *command = commands; *command; command++) {
        print_roff(".TP 10\n\\fB", (*command)->name, "\\fR\n");
        print_roff("", (*command)->summary, ".\n");
    }
    for (const struct command *const *command = commands; *command; command++) {
        print_roff(".SS ", (*command)->name, " ");
        print_roff("", (*command)->synopsis, "\n");
        print_description(*command);
        print_options(*command);
    }
}
