# shellcheck shell=bash
# Completion of asprof-sys for bash.

# _asprof_sys_offer PROGRAM WORDS_OR_KIND TYPED
_asprof_sys_offer() {
    local words=$2 typed=$3 listed='' word
    case $2 in
    @files)
        compopt -o default
        return
        ;;
    @cgroups)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -d -- "${typed:-/sys/fs/cgroup/}")
        return
        ;;
    @jvms) words=$("$1" list --jvms 2>/dev/null | awk '/^ *[0-9]/ { print $1, $2 }') ;;
    @events) words=$("$1" list --events 2>/dev/null | awk '$1 ~ /^[a-z][^:]*$/ { print $1 }') ;;
    esac
    [[ $typed == *,* ]] && listed=${typed%,*},
    # Not compgen -W, which would expand what a JVM has put into its name.
    while read -r word; do
        if [[ $word =~ ^[[:alnum:]._+-]+$ && $listed$word == "$typed"* ]]; then
            COMPREPLY+=("$listed$word")
        fi
    done <<<"${words// /$'\n'}"
}

_asprof_sys() {
    local -A options=() values=() operands=()
    # @GENERATED@

    local program=${1/#\~\//$HOME/} typed=$2 previous=$3 command=${COMP_WORDS[1]} i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _asprof_sys_offer "$program" "${!options[*]} --help --version" "$typed"
        return
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && ${operands[$command]-} == @command ]]; then
            if declare -F _command_offset >/dev/null; then
                _command_offset $((i + 1))
            else
                compopt -o bashdefault -o default
            fi
            return
        fi
    done

    # Bash splits --java=agent into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    local option="$command $previous"
    if [[ ${values[$option]+takes_value} ]]; then
        _asprof_sys_offer "$program" "${values[$option]}" "$typed"
    elif [[ $typed != -* && ${operands[$command]-} == @files ]]; then
        _asprof_sys_offer "$program" @files "$typed"
    else
        _asprof_sys_offer "$program" "${options[$command]-}" "$typed"
    fi
}

complete -F _asprof_sys asprof-sys
