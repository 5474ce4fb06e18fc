#include "tests/fuzz/fuzz.h"

#include "symbolizer/input/jfr/jfr_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader((struct input_reader){jfr_recognises, jfr_read}, bytes, size);
}
