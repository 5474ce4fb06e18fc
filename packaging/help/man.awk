# The man page's section on each command; see help.awk.

function roff(text,    parts, count, i, result) {
    count = split(text, parts, "-")
    result = parts[1]
    for (i = 2; i <= count; i++)
        result = result "\\-" parts[i]
    return result
}

function bold(text) {
    return "\\fB" roff(text) "\\fR"
}

function option_text(command, i) {
    return letter[command, i] SUBSEP name[command, i] SUBSEP help[command, i]
}

# An option that several commands have is described once: under report, or else under the first.
function find_homes(    c, i, text) {
    for (c = 1; c <= command_count; c++) {
        for (i = 1; i <= option_count[commands[c]]; i++) {
            text = option_text(commands[c], i)
            if (!(text in home) || commands[c] == "report")
                home[text] = commands[c]
        }
    }
}

# Indented lines are examples.
function print_description(command,    lines, count, i) {
    count = split(description[command], lines, "\n")
    for (i = 1; i < count; i++) {
        if (lines[i] ~ /^ /)
            print ".EX\n" roff(lines[i]) "\n.EE"
        else if (lines[i] != "")
            print "\\&" roff(lines[i])
        else if (i > 1 && i < count - 1)
            print ".PP"
    }
}

function print_option(command, i,    head) {
    head = bold(name[command, i])
    if (letter[command, i] != "")
        head = bold(letter[command, i]) ", " head
    if (value[command, i] != "")
        head = head " \\fI" value[command, i] "\\fR"
    print ".TP\n" head "\n\\&" roff(help[command, i]) "."
}

function print_options(command,    i, c, owner, shown, borrowed) {
    for (i = 1; i <= option_count[command]; i++) {
        owner = home[option_text(command, i)]
        if (owner != command) {
            borrowed[owner] = borrowed[owner] ", " bold(name[command, i])
            continue
        }
        if (group[command, i] != shown && group[command, i] != "Options")
            print ".PP\n" (shown = group[command, i]) ":"
        print_option(command, i)
    }
    for (c = 1; c <= command_count; c++) {
        if (commands[c] in borrowed)
            print ".PP\nAs for " bold(commands[c]) ":" substr(borrowed[commands[c]], 2) "."
    }
}

function generate(    c) {
    find_homes()
    for (c = 1; c <= command_count; c++)
        print ".TP 10\n" bold(commands[c]) "\n" roff(summary[commands[c]]) "."
    for (c = 1; c <= command_count; c++) {
        print ".SS " roff(commands[c] " " synopsis[commands[c]])
        print_description(commands[c])
        print_options(commands[c])
    }
}
