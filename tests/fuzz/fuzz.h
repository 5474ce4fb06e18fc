/* What libFuzzer calls, and what the targets share. */
#pragma once

#include "symbolizer/profile/walked_stack.h"
#include "symbolizer/reading/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

/* Aborts unless every id in the profile is one that a writer can follow. */
void fuzz_check_profile(const struct profile *profile);
/* Aborts unless every name in the stack can be read. */
void fuzz_check_walked_stack(const struct walked_stack *stack);
/* Reads the bytes with one reader, and checks the profile. */
int fuzz_reader(format_reader *read, const uint8_t *bytes, size_t size);
