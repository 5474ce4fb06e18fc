// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The sampler for kernels that lack some helper of the usual build: see kernel_access.bpf.h and
 * mirror.h. Both have the same programs and variables, so one skeleton serves them. */
#define SAMPLER_BASIC
#include "bpf/sampler.bpf.c" // NOLINT(bugprone-suspicious-include)
