/* Any file, or one format if FUZZ_FORMAT names it: what is read has every index in range. */
#include "test/fuzz/fuzz.h"
#include "test/unit/format_text.h"

#ifndef FUZZ_FORMAT
#define FUZZ_FORMAT NULL
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct format_options options = {
        .format = FUZZ_FORMAT,
        .max_bytes = 1 << 20,
        .untimed = size % 2,
    };
    struct format_result result = {0};
    struct status st = {0};
    if (format_read(str_bytes(data, size), &options, &result, &st))
        assert(format_result_is_sound(&result));
    else
        fuzz_check_refusal(&st);
    format_result_release(&result);
    return 0;
}
