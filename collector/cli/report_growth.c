#include "collector/cli/report_growth.h"

#include "collector/user/message.h"
#include "symbolizer/report/growth.h"

enum { METHODS_NAMED = 5 };

int report_growth_judge(const struct report *report, double points)
{
    struct growth growth;
    struct error error;
    if (growth_find(report, points, &growth, &error))
        return message_failure(&error);
    for (size_t i = 0; i < growth.methods.count && i < METHODS_NAMED; i++) {
        const struct grown_method *method = &growth.methods.items[i];
        message_print("%s grew by %.1f points, from %.1f%% to %.1f%%%s",
                      report_name(report, method->name), method->percent - method->base_percent,
                      method->base_percent, method->percent,
                      method->is_self ? "" : ", with all that it calls");
    }
    if (growth.methods.count > METHODS_NAMED)
        message_print("%zu more grew by over %g points", growth.methods.count - METHODS_NAMED,
                      points);
    int status = growth.methods.count ? EXIT_GROWTH : EXIT_SUCCESS;
    if (!status && growth.noise_points > points)
        message_print("warning: with so few samples, a growth of up to %.0f points can pass for "
                      "chance; record for longer",
                      growth.noise_points);
    vector_free(&growth.methods);
    return status;
}
