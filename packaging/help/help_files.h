/* Each prints the part of one help file that follows from the tables of commands and options. */
#pragma once

void man_print_commands(void);
void bash_print_tables(void);
void zsh_print_tables(void);
