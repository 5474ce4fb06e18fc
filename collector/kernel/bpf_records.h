/* The BPF sampler's records as observations. */
#pragma once

#include "collector/kernel/observation.h"

/* `record` starts with a header, whose kind says what follows. */
struct observation *bpf_records_parse(const void *record);
