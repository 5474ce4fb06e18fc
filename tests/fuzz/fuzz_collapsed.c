#include "tests/fuzz/fuzz.h"

#include "symbolizer/input/collapsed_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader((struct input_reader){collapsed_recognises, collapsed_read}, bytes, size);
}
