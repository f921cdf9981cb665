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

static inline void rig_ignore_damage(void *arg, const char *damage) {
    (void)arg, (void)damage;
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

/* Those of the manifest's objects set aside that are logs, or that are blocks. */
static inline size_t rig_count_aside(const struct rig *rig, bool logs) {
    const struct asides *asides = &rig_generation(rig)->manifest.asides;
    size_t count = 0;
    for (size_t i = 0; i < asides->len; i++)
        count += (asides->at[i].form == ASIDE_LOG) == logs;
    return count;
}

static inline bool rig_step(bool ok, const struct status *failure, struct status *st) {
    if (!ok)
        *st = *failure;
    return ok;
}

/* A little of everything. It goes on past failures, and returns whether there was none. */
static inline bool rig_work(struct rig *rig, struct model *model, struct status *st) {
    struct status step;
    bool ok = true;
    for (int round = 0; round < 2; round++) {
        ok &= rig_step(model_push(model, rig->store, &step), &step, st);
        ok &= rig_step(model_push(model, rig->store, &step), &step, st);
        ok &= rig_step(store_seal(rig->store, &step), &step, st);
        ok &= rig_step(model_retry(model, rig->store, &step), &step, st);
    }
    ok &= rig_step(store_compact(rig->store, true, NULL, &step), &step, st);
    ok &= rig_step(model_delete(model, rig->store, &step), &step, st);
    ok &= rig_step(store_tidy(rig->store, &step), &step, st);
    ok &= rig_step(model_push(model, rig->store, &step), &step, st);
    return ok;
}

/* Nothing that a fault left in the trash may count twice, or undo a deletion. */
static inline void rig_undelete(struct rig *rig) {
    struct recovery recovery = {.found = rig_ignore_damage};
    assert_ok(store_undelete(rig->store, &(struct policy_wish){0}, &recovery, NULL, ST));
}

/* Has `trial` fail every `step`th allocation in turn, and checks that none leaks. Gives the first
 * number that it did not reach. */
static inline uint64_t rig_fail_allocations(bool (*trial)(uint64_t n), uint64_t step) {
    uint64_t n = 1;
    for (size_t before = mem_used(); trial(n); n += step) {
        if (mem_used() == before)
            continue;
        before = mem_used(); /* a metric may have got a new series, but only a leak comes again */
        trial(n);
        assert_int_equal(mem_used(), before);
    }
    return n;
}

#endif
