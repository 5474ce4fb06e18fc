# awk -f help.awk -f FORMAT.awk HELP TEMPLATE
#
# Makes the man page and the completions from the program's own help, so that they cannot drift from
# it. HELP is what print_help.sh prints. TEMPLATE is copied, and its line that holds @GENERATED@ is
# replaced by what FORMAT.awk's generate() prints from these arrays:
#
#   commands[1..command_count]
#   summary, synopsis, description, option_count    by command
#   letter, name, value, group, help                by command and 1..option_count

BEGIN {
    # What completes a value: words, or a kind that each completion knows.
    completions["FORMAT"] = "flat traces collapsed tree flamegraph svg heatmap jfr pprof"
    completions["MODE"] = "agent outside off auto"
    completions["KIND"] = "bpf perf auto"
    completions["STATE"] = "running runnable sleeping"
    completions["FILE"] = completions["BASE"] = "@files"
    completions["PATH"] = "@cgroups"
    completions["PID"] = "@jvms"
    completions["EVENT"] = "@events"
}

function completion_of(command, i,    kind) {
    kind = value[command, i]
    sub(/\[.*/, "", kind)
    return completions[kind]
}

function takes_inputs(command) {
    return synopsis[command] ~ /INPUT/
}

function takes_command(command) {
    return synopsis[command] ~ /COMMAND/
}

# Such as "  -p, --pid PID[,...]       These processes".
function read_option(    i, field) {
    i = ++option_count[current]
    field = 1
    if ($field ~ /^-[^-]/)
        letter[current, i] = substr($(field++), 1, 2)
    if ($field ~ /^--/)
        name[current, i] = $(field++)
    if (index($0, $(field - 1) " " $field) && $field ~ /^[A-Z]/)
        value[current, i] = $(field++)
    group[current, i] = title
    read_help_from(field)
}

function read_help_from(field,    key) {
    for (key = current SUBSEP option_count[current]; field <= NF; field++)
        help[key] = help[key] (help[key] == "" ? "" : " ") $field
}

NR != FNR {
    if (/@GENERATED@/)
        generate()
    else
        print
    next
}

/^Usage: / {
    current = $3 in summary ? $3 : ""
    synopsis[current] = substr($0, index($0, " " $3 " ") + length($3) + 2)
    title = ""
    next
}

/^[A-Z].*:$/ && previous == "" {
    title = substr($0, 1, length($0) - 1)
    next
}

{
    previous = $0
    if (title == "")
        description[current] = description[current] $0 "\n"
    else if (title == "Commands" && NF)
        summary[commands[++command_count] = $1] = substr($0, index($0, " " $2 " ") + 1)
    else if (/^(  -[^-]|      --)/)
        read_option()
    else if (current != "")
        read_help_from(1)
}
