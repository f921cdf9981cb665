/* What every fuzz target has. Beside crashes and leaks, a target looks for broken promises. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H
#include <assert.h>

#include "pkg/base/status.h"
#include "pkg/base/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A refusal must have a reason, and must not blame the server. */
static inline void fuzz_check_refusal(const struct status *st) {
    assert(st->message[0]);
    assert(st->code == STATUS_INVALID_ARGUMENT || st->code == STATUS_OUT_OF_RANGE ||
           st->code == STATUS_RESOURCE_EXHAUSTED || st->code == STATUS_UNIMPLEMENTED);
}
#endif
