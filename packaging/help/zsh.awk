# The tables of the completion for zsh; see help.awk.

function escaped(text, specials,    i, character, result) {
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        if (character == "'")
            result = result "'\\''"
        else
            result = result (index(specials, character) ? "\\" : "") character
    }
    return result
}

function action_of(command, i,    completion) {
    completion = completion_of(command, i)
    if (completion ~ /^@/)
        return "_asprof_sys_" substr(completion, 2)
    return completion == "" ? " " : "(" completion ")"
}

# `joint` says how the value may be joined to the option.
function print_option(command, i, option, joint,    text) {
    if (option == "")
        return
    text = "[" escaped(help[command, i], "[]:") "]"
    if (value[command, i] != "")
        text = joint text ":" value[command, i] ":" action_of(command, i)
    print "        '*" option text "'"
}

function generate(    c, i, command) {
    for (c = 1; c <= command_count; c++)
        print "subcommands+=('" commands[c] ":" escaped(summary[commands[c]], "") "')"
    print "case $words[2] in"
    for (c = 1; c <= command_count; c++) {
        command = commands[c]
        print "    " command ") arguments=("
        for (i = 1; i <= option_count[command]; i++) {
            print_option(command, i, letter[command, i], "+")
            print_option(command, i, name[command, i], "=")
        }
        if (takes_inputs(command))
            print "        '*:input:_files'"
        else if (takes_command(command))
            print "        '*:::command:_normal'"
        print "    ) ;;"
    }
    print "esac"
}
