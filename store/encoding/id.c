#include "store/encoding/id.h"

#include "pkg/base/cursor.h"

enum { RANDOM_BYTES = 7, GENERATION_BYTES = 5, CHECKED_BYTES = RANDOM_BYTES + GENERATION_BYTES };

static uint32_t check_of(const struct hash128 *id) {
    return (uint32_t)hash_checksum(str_bytes(id->bytes, CHECKED_BYTES));
}

struct hash128 id_new(int64_t generation) {
    struct hash128 id;
    hash_random(id.bytes, RANDOM_BYTES);
    for (int i = 0; i < GENERATION_BYTES; i++)
        id.bytes[RANDOM_BYTES + i] = (uint8_t)(generation >> 8 * i);
    uint32_t check = check_of(&id);
    for (size_t i = 0; i < sizeof check; i++)
        id.bytes[CHECKED_BYTES + i] = (uint8_t)(check >> 8 * i);
    return id;
}

int64_t id_generation(const struct hash128 *id) {
    if (load_u32le(id->bytes + CHECKED_BYTES) != check_of(id))
        return 0;
    uint64_t mask = (UINT64_C(1) << 8 * GENERATION_BYTES) - 1;
    return (int64_t)(load_u64le(id->bytes + RANDOM_BYTES) & mask);
}

int id_compare(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct hash128));
}
