/* Takes a thread dump by reading alone: no attach, no signal and no safepoint. */
#pragma once

#include "collector/threads/dump_source.h"

/* Fills in the dump of an open source. */
int dump_take(struct dump_source *source, struct error *error);
