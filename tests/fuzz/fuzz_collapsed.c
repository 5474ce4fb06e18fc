#include "tests/fuzz/fuzz.h"

#include "symbolizer/formats/collapsed/collapsed.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader(collapsed_read, bytes, size);
}
