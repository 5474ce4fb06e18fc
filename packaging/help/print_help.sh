#!/bin/sh
# print_help.sh PROGRAM: prints the program's --help, then that of each of its commands.
set -eu

"$1" --help
for command in $("$1" --help | sed -n '/^Commands:$/,/^$/s/^  \([^ ]*\).*/\1/p'); do
    "$1" "$command" --help
done
