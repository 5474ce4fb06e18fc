/* Reads collapsed stacks, `root;caller;leaf 17` on each line, as reader.h asks. docs/inputs.md
 * lists the forms that it takes. */
#pragma once

#include "symbolizer/input/reader.h"

bool collapsed_recognises(struct cursor start);
int collapsed_read(struct stream *stream, struct profile *profile, struct error *error);
