/* Reads our own recordings, as reader.h asks. docs/reference/recording-format.md describes the
 * bytes. */
#pragma once

#include "symbolizer/reading/reader.h"

format_recogniser recording_recognises;
format_reader recording_read;
