#include "source/source.h"

#include "pkg/base/size.h"

bool slices_prefetch(const struct prefetch *request, size_t *covered, struct cache_pins *pins,
                     struct status *st) {
    const struct slice_ops *ops = request->slices[0]->ops;
    struct prefetch alike = *request;
    alike.count = 1;
    while (alike.count < request->count &&
           request->slices[alike.count]->ops->prefetch == ops->prefetch)
        alike.count++;
    *covered = alike.count;
    return !ops->prefetch || ops->prefetch(&alike, covered, pins, st);
}

size_t prefetch_window(const struct cache *cache) {
    enum { LARGEST = 64 << 20 };
    return size_min(cache_capacity(cache) / 6, LARGEST);
}

bool prefetch_forgives(const struct status *failure) {
    return failure->code == STATUS_DATA_LOSS || failure->code == STATUS_FAILED_PRECONDITION ||
           failure->code == STATUS_RESOURCE_EXHAUSTED;
}

static void unpin(void *pin) {
    cache_unpin(pin);
}

struct symdb_ref symdb_ref_pinned(const struct symdb *db, struct cache_pin *pin) {
    return (struct symdb_ref){db, unpin, .holder = pin};
}

static void free_symbols(void *db) {
    symdb_free(db);
}

struct symdb_ref symdb_ref_owned(struct symdb *db) {
    return (struct symdb_ref){db, free_symbols, .holder = db};
}

void snapshot_release(struct snapshot *snapshot) {
    if (snapshot && snapshot->source->ops->release)
        snapshot->source->ops->release(snapshot);
}

void slices_release(struct slices *slices) {
    vec_release(slices);
    arena_release(&slices->arena);
    snapshot_release(slices->held);
    slices->held = NULL;
}

void symdb_ref_release(struct symdb_ref *ref) {
    if (ref->release)
        ref->release(ref->holder);
    *ref = (struct symdb_ref){0};
}

uint32_t time_cuts_step(struct time_cuts cuts, int64_t time) {
    size_t low = 0, high = cuts.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cuts.at[middle] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

struct time_range time_cuts_range(struct time_cuts cuts, uint32_t step) {
    return (struct time_range){step ? cuts.at[step - 1] : INT64_MIN,
                               step < cuts.len ? cuts.at[step] - 1 : INT64_MAX};
}
