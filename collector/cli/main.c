/* The program's entry: picks the command. */
#include "collector/cli/commands.h"
#include "collector/debuginfod/fetcher.h"
#include "collector/user/message.h"
#include "symbolizer/base/version.h"
#include "symbolizer/elf/module.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void print_help(FILE *out)
{
    fputs("Usage: asprof-sys COMMAND [OPTION...]\n\n"
          "A system-wide profiler for Linux hosts that run JVMs.\n\nCommands:\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nTo begin:\n  sudo asprof-sys record -p PID -d 30\n"
          "  asprof-sys report -o flat --reverse\n\n"
          "'asprof-sys COMMAND --help' lists a command's options; --version prints the version.\n",
          out);
}

static int run(int argc, char **argv)
{
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(argv[0], commands[i]->name) == 0)
            return commands[i]->run(argc, argv);
    }
    message_print("unknown command '%s' (see 'asprof-sys --help')", argv[0]);
    return EXIT_USAGE;
}

static int run_arguments(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("asprof-sys " ASPROF_VERSION);
        return EXIT_SUCCESS;
    }
    return run(argc - 1, argv + 1);
}

/* Otherwise a file that we open would get the number of a closed one, and our messages with it. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    }
}

int main(int argc, char **argv)
{
    elf_become_parser_if_asked();
    fetcher_run_if_asked();
    occupy_standard_descriptors();
    int status = run_arguments(argc, argv);
    if (status != EXIT_SUCCESS || (fflush(stdout) == 0 && !ferror(stdout)))
        return status;
    message_print("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}
