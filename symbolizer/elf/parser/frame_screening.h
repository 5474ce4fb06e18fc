/* Keeps call frame information from making libdw use unbounded memory.
 *
 * libdw allocates room for whatever register number an instruction names, and copies all of that
 * for each remembered state: a few damaged bytes can cost gigabytes. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* What a CIE says of the head of its FDEs. */
struct fde_form {
    uint8_t address_encoding;
    uint8_t address_size;
    bool has_augmentation;
};

/* Fills `form`, and returns whether the CIE is within bounds. */
bool frame_screening_read_cie(const Dwarf_CIE *cie, struct fde_form *form);

/* Whether all is within bounds in an image with .debug_frame, or with .eh_frame and perhaps
 * .eh_frame_hdr. */
bool frame_screening_passes(Elf *image);
