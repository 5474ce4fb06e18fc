#!/bin/sh
# Fails if the product's sources outside symbolizer/arch/CPU name a CPU or its registers, or include
# a file of such a folder. Comments count too. Run it from the top folder.
set -eu

cpus='x86|amd64|i[36]86|ia32|aarch64|arm64'
registers='\b(reg(ister)?_)?(r[a-d]x|r[sd]i|r[sbi]p|r[89]|r1[0-5]|e[a-d]x|e[sd]i|e[sb]p|[fg]sbase)\b'
folders='include "[^"]*arch/[^/"]+/'
# The CPU's folder is on the include path. Only cpu.h may use that, and BPF skeletons are generated.
bare_includes='include "(?!cpu_facts\.h" /\* Found|\w+\.skel\.h)[^/"]+"'

files=$(find Makefile bpf collector jvmagent symbolizer \( -name '*.[ch]' -o -name '*.mk' -o \
    -name Makefile \) -not -path 'symbolizer/arch/*/*' -not -path '*/node_modules/*')
leaks=$(
    echo "$files" | grep -iP "$cpus" || true
    echo "$files" | xargs grep -HniP "$cpus|$registers|$folders|$bare_includes" || true
)
[ -n "$leaks" ] || exit 0
echo "$leaks" >&2
echo "These belong in a CPU's folder; see \"Adding a CPU\" in docs/internals/extending.md" >&2
exit 1
