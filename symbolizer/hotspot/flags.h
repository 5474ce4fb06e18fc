/* A JVM's -XX flags. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/hotspot/jvm.h"

struct flags {
    struct jvm *jvm;
    /* From the hash of a name to the address of its value. Filled on first use. */
    struct hash_map addresses;
};

void flags_init(struct flags *flags, struct jvm *jvm);
void flags_free(struct flags *flags);

/* The current value of a boolean flag. False if there is no such flag. */
bool flags_find(struct flags *flags, const char *name, bool *value);
/* Whether there is such a flag and it is on. */
bool flags_is_on(struct flags *flags, const char *name);
