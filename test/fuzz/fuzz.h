/* What every fuzz target has. Beside crashes and leaks, a target looks for broken promises. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H
#include <assert.h>

#include "test/support/format_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A refusal must have a reason, and must not blame the server. */
static inline void fuzz_check_refusal(const struct status *st) {
    assert(st->message[0]);
    assert(st->code == STATUS_INVALID_ARGUMENT || st->code == STATUS_OUT_OF_RANGE ||
           st->code == STATUS_RESOURCE_EXHAUSTED || st->code == STATUS_UNIMPLEMENTED);
}

/* What is read, as `format` or by detection, has every index in range. */
static inline void fuzz_read(const struct format *format, struct str bytes) {
    const struct format_options options = {
        .format = format, .max_bytes = 1 << 20, .untimed = bytes.len % 2};
    struct format_result result = {0};
    struct status st = {0};
    if (format_read(bytes, &options, &result, &st))
        assert(format_result_is_sound(&result));
    else
        fuzz_check_refusal(&st);
    format_result_release(&result);
}
#endif
