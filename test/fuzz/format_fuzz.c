/* Any file, or one format if FUZZ_FORMAT names it. */
#include "test/fuzz/fuzz.h"

#ifndef FUZZ_FORMAT
#define FUZZ_FORMAT NULL
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_read(FUZZ_FORMAT, str_bytes(data, size));
    return 0;
}
