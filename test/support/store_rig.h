/* A store with its bucket and a querier, opened and closed as one. */
#ifndef TEST_SUPPORT_STORE_RIG_H
#define TEST_SUPPORT_STORE_RIG_H
#include "pkg/sys/log.h"
#include "test/support/fault_disk.h"
#include "test/support/store_model.h"

struct rig {
    struct bucket *bucket;
    struct store *store;
    struct querier querier;
};

/* Writes and compacts, but only when told to; closing it seals nothing, as a crash would not. */
#define RIG_MANUAL .writes = true, .compacts = true, .manual = true

/* Takes the bucket over; NULL is a failure that `st` already tells of. */
static inline bool rig_open(struct rig *rig, struct bucket *bucket, struct store_options options,
                            struct status *st) {
    options.bucket = bucket;
    *rig = (struct rig){bucket, bucket ? store_open(&options, st) : NULL, {0}};
    if (rig->store)
        rig->querier.source = store_source(rig->store);
    return rig->store != NULL;
}

static inline bool rig_open_disk(struct rig *rig, struct fault_disk *disk, struct status *st) {
    return rig_open(rig, fault_disk_open(disk, st), (struct store_options){RIG_MANUAL}, st);
}

/* Also after a failure to open. */
static inline void rig_close(struct rig *rig) {
    store_close(rig->store);
    bucket_close(rig->bucket);
    *rig = (struct rig){0};
}

/* The newest generation. It lasts until the store next reads or commits a manifest. */
static inline const struct generation *rig_generation(const struct rig *rig) {
    struct generation *generation = catalog_acquire(store_catalog(rig->store));
    generation_release(generation);
    return generation;
}

static inline void rig_fail_on_damage(void *arg, const char *damage) {
    (void)arg;
    fail_msg("%s", damage);
}

/* Checks all that the store holds against the model, and its every byte against itself. */
static inline void rig_check(struct rig *rig, struct model *model) {
    struct verification verification = {.found = rig_fail_on_damage};
    assert_ok(store_verify(rig->store, &verification, NULL, ST)); /* which also catches up */
    model_settle(model, &rig->querier);
    assert_ok(model_query(model, &rig->querier, true, ST));
}

static inline bool rig_count_object(void *count, const struct bucket_entry *entry,
                                    struct status *st) {
    (void)entry, (void)st;
    ++*(size_t *)count;
    return true;
}

static inline size_t rig_count(const struct rig *rig, const char *prefix) {
    size_t count = 0;
    assert_ok(bucket_list(rig->bucket, prefix, rig_count_object, &count, ST));
    return count;
}

/* A little of everything. It goes on past failures, and returns whether there was none. */
static inline bool rig_work(struct rig *rig, struct model *model, struct status *st) {
    bool ok = true;
    for (int round = 0; round < 2; round++) {
        ok &= model_push(model, rig->store, st);
        ok &= model_push(model, rig->store, st);
        ok &= store_seal(rig->store, st);
        ok &= model_retry(model, rig->store, st);
    }
    ok &= store_compact(rig->store, true, NULL, st);
    ok &= model_delete(model, rig->store, st);
    ok &= store_tidy(rig->store, st);
    ok &= model_push(model, rig->store, st);
    return ok;
}
#endif
