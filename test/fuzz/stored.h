/* What the fuzzers of stored bytes share: a bucket in memory, and a store that reads it. */
#ifndef TEST_FUZZ_STORED_H
#define TEST_FUZZ_STORED_H
#include "store/catalog/catalog.h"
#include "store/store.h"
#include "test/fuzz/fuzz.h"
#include "test/support/memory_bucket.h"

struct stored {
    struct memory_objects *objects;
    struct bucket *bucket;
    struct store *store;
};

/* A bucket with a manifest of what `change` adds. */
void stored_init(struct stored *stored, const struct change *change);
void stored_put(struct stored *stored, const char *key, struct str bytes);
void stored_open(struct stored *stored);
void stored_release(struct stored *stored);

/* Stored bytes are refused as damage, as a newer format, or as too large. */
void stored_check_refusal(const struct status *st);

/* Reads all that it can, as a query would, with no regard for the answers. */
void stored_read_all(struct stored *stored);

bool stored_is_sound(struct stored *stored);

/* Of a sound store: the sum of the tenant's values at those times, or -1 if that overflows. Every
 * way of reading it must agree. */
int64_t stored_total(struct stored *stored, struct str tenant, struct time_range times);

/* A sealed log must have become sound blocks, with the tenant's total as it was. */
void stored_check_sealed(struct stored *sealed, struct stored *unsealed, struct str tenant);

/* Drops what is damaged. False if it was refused. */
bool stored_salvage(struct stored *stored);
#endif
