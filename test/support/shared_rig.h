/* Rigs on a shared bucket in memory. */
#ifndef TEST_SUPPORT_SHARED_RIG_H
#define TEST_SUPPORT_SHARED_RIG_H
#include "store/encoding/keys.h"
#include "test/support/memory_bucket.h"
#include "test/support/store_rig.h"

enum { RIG_TINY_CACHE = 1 }; /* it keeps only what is pinned */

/* What it replaces is deleted as soon as it tidies. A `cache_size` of 0 is the default. */
static inline void rig_join(struct rig *rig, struct memory_objects *objects, size_t cache_size) {
    struct store_options options = {RIG_MANUAL, .grace = 1, .cache_size = cache_size};
    assert_ok(rig_open(rig, memory_bucket_open(objects), options, ST));
}

static inline void rig_rejoin(struct rig *rig, struct memory_objects *objects, size_t cache_size) {
    rig_close(rig);
    rig_join(rig, objects, cache_size);
}

/* Without this, a query may miss what other rigs did in the last half second. */
static inline void rig_catch_up(const struct rig *rig) {
    struct source *source = rig->querier.source;
    struct snapshot *snapshot = source->ops->snapshot(source, true, ST);
    assert_ok(snapshot);
    snapshot_release(snapshot);
}

/* In the oldest log. */
static inline struct key rig_key_of_group(const struct rig *rig, uint32_t group) {
    return key_of_log_group(&rig_generation(rig)->manifest.logs.at[0].id, group);
}

static inline size_t rig_size_of(const struct rig *rig, const char *key) {
    struct buf bytes = {0};
    assert_ok(bucket_get(rig->bucket, key, &bytes, NULL, ST));
    size_t size = bytes.len;
    buf_release(&bytes);
    return size;
}

/* Flips one bit of that byte. A second call mends it. */
static inline void rig_flip(const struct rig *rig, const char *key, size_t at) {
    struct buf bytes = {0};
    struct bucket_version version;
    assert_ok(bucket_get(rig->bucket, key, &bytes, &version, ST));
    assert_in_range(at, 0, bytes.len - 1);
    ((uint8_t *)bytes.ptr)[at] ^= (uint8_t)(1 << at % 8);
    assert_ok(bucket_put(rig->bucket, key, buf_view(&bytes), &version, NULL, ST));
    buf_release(&bytes);
}
#endif
