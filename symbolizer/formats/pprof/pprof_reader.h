/* Reads pprof's profile.proto: ours, Go's and that of other profilers. */
#pragma once

#include "symbolizer/reading/reader.h"

format_recogniser pprof_recognises;
format_reader pprof_read;
