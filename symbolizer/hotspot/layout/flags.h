/* A JVM's -XX flags. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/hotspot/layout/jvm.h"

struct flags {
    struct jvm *jvm;
    /* From the hash of a name to a `struct flag`. Filled on first use. */
    struct hash_map by_name;
};

void flags_init(struct flags *flags, struct jvm *jvm);
void flags_free(struct flags *flags);

/* The current value of a boolean flag. False if there is no such flag. */
bool flags_find(struct flags *flags, const char *name, bool *value);
/* Whether there is such a flag and it is on. */
bool flags_is_on(struct flags *flags, const char *name);
/* The current value of a flag of any integer type. False if there is no such flag. */
bool flags_number(struct flags *flags, const char *name, uint64_t *value);
/* Where a flag's value is, or 0 if there is no such flag. */
uint64_t flags_address(struct flags *flags, const char *name, bool *is_default);
