/* The tables of completion.sh and completion.zsh. */
#include "collector/cli/commands.h"
#include "packaging/help/help_files.h"

#include <stdio.h>
#include <string.h>

/* As both scripts name them. */
static const char *const offer_names[] = {
    [OFFER_FILES] = "files",
    [OFFER_CGROUPS] = "cgroups",
    [OFFER_JVMS] = "jvms",
    [OFFER_EVENTS] = "events",
};

/* With spaces between them. */
static void print_words(const struct option_spec *spec)
{
    char *words = options_fill_text(spec->words ?: "", spec->fill_words);
    for (const char *at = words; *at; at++) {
        if (*at != ',')
            putchar(*at == '|' ? ' ' : *at);
    }
    free(words);
}

static void print_bash_value(const struct command *command, const char *dashes, const char *name,
                             const struct option_spec *spec)
{
    printf("    values['%s %s%s']='", command->name, dashes, name);
    if (spec->offer)
        printf("@%s", offer_names[spec->offer]);
    print_words(spec);
    puts("'");
}

static void print_bash_command(const struct command *command)
{
    command_options options = {0};
    struct buffer names = {0};
    options_list(command, &options);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = &options.items[i].spec;
        if (spec->letter)
            buffer_format(&names, " -%c", spec->letter);
        buffer_format(&names, " --%s", spec->name);
        if (spec->value_name && spec->letter)
            print_bash_value(command, "-", (char[]){spec->letter, '\0'}, spec);
        if (spec->value_name)
            print_bash_value(command, "--", spec->name, spec);
    }
    printf("    options['%s']='--help%s'\n", command->name, buffer_text(&names));
    if (command->operands)
        printf("    operands['%s']=%s\n", command->name,
               command->operands == OPERANDS_FILES ? "@files" : "@command");
    buffer_free(&names);
    vector_free(&options);
}

void bash_print_tables(void)
{
    for (const struct command *const *command = commands; *command; command++)
        print_bash_command(*command);
}

/* Within single quotes, and with a backslash before each of `specials`. */
static void print_quoted(const char *text, const char *specials)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(specials, *text) ? "\\" : "", *text);
    }
}

/* `joint` tells _arguments how a value may be joined to the option. */
static void print_zsh_option(const char *dashes, const char *name, const char *joint,
                             const struct option_spec *spec)
{
    printf("        '*%s%s%s[", dashes, name, spec->value_name ? joint : "");
    char *help = options_fill_text(spec->help, spec->fill_help);
    print_quoted(help, "[]:");
    free(help);
    putchar(']');
    if (spec->offer) {
        printf(":%s:_asprof_sys_%s", spec->value_name, offer_names[spec->offer]);
    } else if (spec->words) {
        printf(":%s:(", spec->value_name);
        print_words(spec);
        putchar(')');
    } else if (spec->value_name) {
        printf(":%s: ", spec->value_name);
    }
    puts("'");
}

static void print_zsh_command(const struct command *command)
{
    command_options options = {0};
    options_list(command, &options);
    printf("    %s) arguments=(\n", command->name);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = &options.items[i].spec;
        if (spec->letter)
            print_zsh_option("-", (char[]){spec->letter, '\0'}, "+", spec);
        print_zsh_option("--", spec->name, "=", spec);
    }
    if (command->operands)
        printf("        '%s'\n",
               command->operands == OPERANDS_FILES ? "*:input:_files" : "*:::command:_normal");
    puts("    ) ;;");
    vector_free(&options);
}

void zsh_print_tables(void)
{
    for (const struct command *const *command = commands; *command; command++) {
        printf("subcommands+=('%s:", (*command)->name);
        print_quoted((*command)->summary, "");
        puts("')");
    }
    puts("case $words[2] in");
    for (const struct command *const *command = commands; *command; command++)
        print_zsh_command(*command);
    puts("esac");
}
