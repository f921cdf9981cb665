#include "pkg/bucket/backend.h"

#include <inttypes.h>

#include "pkg/base/hash.h"

bool bucket_key_is_valid(struct str key) {
    if (!str_is_word(key, "/._-!*'()"))
        return false;
    struct str part, rest = key;
    for (bool more = true; more;) {
        more = str_cut(rest, '/', &part, &rest);
        if (!part.len || str_is(part, ".") || str_is(part, ".."))
            return false;
    }
    return key.len <= BUCKET_MAX_KEY;
}

struct bucket_version bucket_version_of(struct str content) {
    struct bucket_version version = {0};
    struct hash128 digest = hash_digest(content);
    str_hex(digest.bytes, sizeof digest.bytes, version.text);
    return version;
}

bool bucket_fail_absent(struct status *st) {
    return status_fail(st, STATUS_NOT_FOUND, "no such object");
}

bool bucket_fail_condition(const struct bucket_version *expected, struct status *st) {
    return status_fail(st, STATUS_FAILED_PRECONDITION, "the object %s",
                       expected ? "has changed since it was read" : "already exists");
}

bool bucket_fail_short(const struct bucket_range *range, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS,
                       "the object is too short for %zu bytes at offset %" PRIu64, range->len,
                       range->offset);
}
