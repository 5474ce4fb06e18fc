#include "tests/fuzz/fuzz.h"

#include "symbolizer/formats/pprof/pprof_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return pprof_recognises(cursor_over(bytes, size)) ? fuzz_reader(pprof_read, bytes, size) : 0;
}
