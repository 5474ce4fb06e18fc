/* Compression, zip archives, and telling formats apart. */
#include "tests/fuzz/fuzz.h"

#include "symbolizer/formats/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct profile *profile = profile_new();
    struct error error;
    input_read_memory("fuzz", bytes, size, profile, &error);
    fuzz_check_profile(profile);
    profile_free(profile);
    return 0;
}
