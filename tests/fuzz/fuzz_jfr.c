#include "tests/fuzz/fuzz.h"

#include "symbolizer/formats/jfr/reader/jfr_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return jfr_recognises(cursor_over(bytes, size)) ? fuzz_reader(jfr_read, bytes, size) : 0;
}
