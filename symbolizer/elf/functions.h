/* The functions of one file that have one name. A parser fills this in. */
#pragma once

#include <stdint.h>

/* Removing a probe takes the kernel some tens of milliseconds. */
enum { ELF_FUNCTIONS_MAX = 32 };

struct elf_functions {
    /* The file addresses at which calls enter: of each overload, and of each copy that the compiler
     * has made. */
    uint64_t addresses[ELF_FUNCTIONS_MAX];
    uint32_t count;
    /* Not all of them fit. */
    uint8_t has_more;
    /* One of them only picks an implementation, once. */
    uint8_t is_indirect;
    /* If there is none: names that may have been meant, as near_names_list() gives them. */
    char near_names[512];
};
