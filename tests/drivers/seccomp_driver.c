/* seccomp-driver              prints each row of the table: steps, name, and arguments or `?`
 * seccomp-driver PID STEPS    prints `allowed`, or the reason against it */
#include "collector/jvm/guard/agent_calls.h"
#include "collector/jvm/guard/seccomp_check.h"

#include <inttypes.h>
#include <stdio.h>

static void print_row(const struct agent_call *row)
{
    printf("%u %s", row->steps, row->name);
    for (size_t i = 0; i < SECCOMP_ARGUMENT_COUNT; i++) {
        if (row->call.arguments[i].known)
            printf(" %" PRIu64, row->call.arguments[i].value);
        else
            printf(" ?");
    }
    printf("\n");
}

int main(int count, char **arguments)
{
    if (count == 3) {
        struct error error;
        int result = seccomp_check((pid_t)strtol(arguments[1], NULL, 0),
                                   (unsigned)strtoul(arguments[2], NULL, 0), &error);
        puts(result ? error.message : "allowed");
        return 0;
    }
    for (size_t i = 0; i < agent_call_count; i++)
        print_row(&agent_calls[i]);
    return 0;
}
