#include "pkg/base/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t hash_seed;

__attribute__((constructor)) static void draw_seed(void) {
    hash_random(&hash_seed, sizeof hash_seed);
}

uint64_t hash_bytes(const void *bytes, size_t len) {
    return XXH3_64bits_withSeed(bytes, len, hash_seed);
}

uint64_t hash_checksum(struct str bytes) {
    return XXH3_64bits(bytes.ptr, bytes.len);
}

struct hash128 hash_digest(struct str bytes) {
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.ptr, bytes.len));
    struct hash128 digest;
    memcpy(digest.bytes, canonical.digest, sizeof digest.bytes);
    return digest;
}

void hash_random(void *out, size_t len) {
    for (size_t done = 0; done < len;) {
        ssize_t got = getrandom((char *)out + done, len - done, 0);
        if (got < 0 && errno != EINTR)
            abort(); /* only a kernel older than 3.17 refuses */
        done += got < 0 ? 0 : (size_t)got;
    }
}
