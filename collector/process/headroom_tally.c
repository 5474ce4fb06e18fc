#include "collector/process/headroom_tally.h"

#include "collector/procfs/kernel_number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { FIGURE_BYTES = 64 };

static void write_figure(const struct headroom_tally *tally, uint64_t amount, char *out)
{
    if (tally->unit)
        snprintf(out, FIGURE_BYTES, "%" PRIu64, amount);
    else
        snprintf(out, FIGURE_BYTES, "%.10g MB", kernel_number_megabytes(amount));
}

void headroom_tally_limit(struct headroom_tally *tally, const char *holder, const char *name,
                          uint64_t limit, uint64_t used)
{
    uint64_t left = headroom_less(limit, used);
    if (limit == UINT64_MAX || left >= tally->left)
        return;
    tally->left = left;
    if (left >= tally->wanted)
        return;
    char left_text[FIGURE_BYTES], limit_text[FIGURE_BYTES], wanted_text[FIGURE_BYTES];
    write_figure(tally, left, left_text);
    write_figure(tally, limit, limit_text);
    write_figure(tally, tally->wanted, wanted_text);
    tally->result =
        error_set(tally->error, -ENOSPC, "%s allows %s more %s%s (%s is %s), and %s must be free",
                  holder, left_text, tally->unit ?: tally->kind,
                  tally->unit && left != 1 ? "s" : "", name, limit_text, wanted_text);
}

void headroom_tally_refuse(struct headroom_tally *tally, int code, const char *format, ...)
{
    tally->left = 0;
    if (tally->result)
        return;
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof(reason.message), format, arguments);
    va_end(arguments);
    tally->result = error_set(tally->error, code, "%s", reason.message);
}
