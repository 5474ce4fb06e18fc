/* Keeps call frame information from making libdw use unbounded memory.
 *
 * libdw allocates room for whatever register number an instruction names, and copies all of that
 * for each remembered state: a few damaged bytes can cost gigabytes. */
#pragma once

#include <libelf.h>
#include <stdbool.h>

/* Whether all is within bounds in an image with .debug_frame, or with .eh_frame and perhaps
 * .eh_frame_hdr. */
bool frame_screening_passes(Elf *image);
