/* Reads our own recordings, as reader.h asks. docs/recording-format.md describes the bytes. */
#pragma once

#include "symbolizer/input/reader.h"

bool recording_recognises(struct cursor start);
int recording_read(struct stream *stream, struct profile *profile, struct error *error);
