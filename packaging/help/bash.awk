# The tables of the completion for bash; see help.awk.

function add_option(command, option, i) {
    if (option == "")
        return
    options = options " " option
    if (value[command, i] != "")
        print "    values['" command " " option "']='" completion_of(command, i) "'"
}

function generate(    c, i, command) {
    for (c = 1; c <= command_count; c++) {
        command = commands[c]
        options = "--help"
        for (i = 1; i <= option_count[command]; i++) {
            add_option(command, letter[command, i], i)
            add_option(command, name[command, i], i)
        }
        print "    options['" command "']='" options "'"
        if (takes_inputs(command) || takes_command(command))
            print "    operands['" command "']=" (takes_inputs(command) ? "@files" : "@command")
    }
}
