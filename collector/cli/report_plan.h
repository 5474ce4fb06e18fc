/* Pairs a request's `-o` and `-f` options into outputs, and checks them. */
#pragma once

#include "collector/cli/report_request.h"

/* Each has its path, which is `-` for standard output, and its format. */
typedef VECTOR(struct report_argument) report_plan;

/* A failure is wrong usage. The caller frees `plan` either way. */
int report_plan_make(const struct report_request *request, report_plan *plan, struct error *error);

/* Fails if writing to `path` would replace an input or the `--diff` base. */
int report_plan_protect_inputs(const struct report_request *request, const char *path,
                               const char *const *inputs, size_t input_count, struct error *error);
