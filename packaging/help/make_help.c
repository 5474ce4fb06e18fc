/* make_help man|bash|zsh <TEMPLATE: prints the template, with what the program's own tables say in
 * place of the line that holds @GENERATED@. */
#include "packaging/help/help_files.h"
#include "symbolizer/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    void (*print)(void);
} files[] = {{"man", man_print_commands}, {"bash", bash_print_tables}, {"zsh", zsh_print_tables}};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < ARRAY_COUNT(files); i++) {
        if (strcmp(argv[1], files[i].name) != 0)
            continue;
        for (char line[1024]; fgets(line, sizeof(line), stdin);) {
            if (strstr(line, "@GENERATED@"))
                files[i].print();
            else
                fputs(line, stdout);
        }
        return fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    fputs("usage: make_help man|bash|zsh <TEMPLATE\n", stderr);
    return EXIT_FAILURE;
}
