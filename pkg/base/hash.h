/* Hashing, checksums and randomness. */
#ifndef BASE_HASH_H
#define BASE_HASH_H
#include "pkg/base/str.h"

/* For tables in memory. The seed differs in each process, so input cannot be chosen to collide;
 * nothing stored or answered may depend on these values. */
extern uint64_t hash_seed;
uint64_t hash_bytes(const void *bytes, size_t len);

static inline uint64_t hash_u64(uint64_t value) {
    __extension__ unsigned __int128 product =
        (unsigned __int128)(value ^ hash_seed) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A cheaper hash for a list of 32-bit numbers: begin with hash_seed, take a step for each number,
 * and pass the result through hash_u64. It is not safe for wider numbers, where a change of one's
 * top bit could be undone by the next. */
static inline uint64_t hash_step(uint64_t state, uint32_t value) {
    uint64_t product = (state ^ value) * (hash_seed | 1);
    return product << 32 | product >> 32;
}

/* The same in every process and release: XXH3. */
struct hash128 {
    uint8_t bytes[16];
};
uint64_t hash_checksum(struct str bytes);
struct hash128 hash_digest(struct str bytes);

static inline bool hash128_equal(const struct hash128 *a, const struct hash128 *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* Unpredictable bytes from the kernel. */
void hash_random(void *out, size_t len);

/* A seeded generator (SplitMix64), for jitter, workloads and tests. */
static inline uint64_t hash_next(uint64_t *state) {
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}
#endif
