/* What holds for every stored form: the manifest, logs and blocks. */
#ifndef STORE_ENCODING_FORMAT_H
#define STORE_ENCODING_FORMAT_H
#include <stdint.h>

#include "pkg/base/status.h"

/* A block's bytes, rows and samples are fewer, so that sums over blocks cannot overflow. */
#define BLOCK_MAX_COUNT (INT64_C(1) << 50)

/* Of everything stored. A reader refuses a higher one. */
enum { STORE_FORMAT_VERSION = 2 };

static inline bool version_is_known(uint64_t version, struct status *st) {
    return version <= STORE_FORMAT_VERSION ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "it has format version %llu, and this fornax reads up to version %d; use a "
                       "newer release",
                       (unsigned long long)version, STORE_FORMAT_VERSION);
}
#endif
