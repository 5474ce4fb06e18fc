#compdef asprof-sys
# Completion of asprof-sys for zsh.

local program=$words[1]
local -a subcommands arguments

_asprof_sys_files() {
    _files "$@"
}

_asprof_sys_cgroups() {
    if [[ $PREFIX == /* ]]; then _files -/ "$@"; else _files -/ -W /sys/fs/cgroup "$@"; fi
}

_asprof_sys_jvms() {
    local -a jvms=(${(f)"$(_call_program jvms $program list --jvms 2>/dev/null |
        awk '/^ *[0-9]/ { print $1 ":" $2; print $2 ":" $1 }')"})
    compset -P '*,'
    _describe JVM jvms
}

_asprof_sys_events() {
    compset -P '*,'
    compadd "$@" -- $(_call_program events $program list --events 2>/dev/null |
        awk '$1 ~ /^[a-z][^:]*$/ { print $1 }')
}

# @GENERATED@

if ((CURRENT > 2)); then
    shift words
    ((CURRENT--))
    _arguments -s -S $arguments '--help[List the options]'
elif [[ $PREFIX == -* ]]; then
    compadd -- --help --version
else
    _describe command subcommands
fi
