/* `--by-holder`: the waits for locks, each put to the thread and the stack that held the lock. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/profile/profile.h"

#define LOCK_EVENT "lock"

/* Whether an event is `lock`, or a part of it. */
bool lock_holders_apply_to(const char *event);

/* Replaces the thread and the stack of each sample of `lock`, but for its leaf, the lock's class.
 * The holders come from the profile's stalls, which also give the waits that `lock` lacks.
 * `subject` is what a message calls the profile. */
int lock_holders_turn(struct profile *profile, const char *subject, struct error *error);
