#include "store/admin.h"
#include "store/read/snapshot_internal.h"

#define STALENESS (CLOCK_SECOND / 2)

const struct selection select_everything = {
    .selector = &(const struct selector){0}, .start = INT64_MIN, .end = INT64_MAX};

struct snapshot *snapshot_of_catalog(struct store *store, struct status *st) {
    pthread_mutex_lock(&store->lock);
    struct catalog *catalog = store->catalog;
    size_t heads = catalog->manifest.logs.len;
    struct snapshot *snapshot = mem_array(1, sizeof *snapshot + heads * sizeof(uint32_t), st);
    if (snapshot) {
        snapshot->store = store;
        snapshot->catalog = catalog;
        snapshot->horizon = INT64_MIN;
        snapshot->fresh_as_of = store->fresh_as_of;
        catalog->references++;
        for (size_t i = 0; i < heads; i++)
            snapshot->visible[i] = catalog->heads[i]->visible;
    }
    pthread_mutex_unlock(&store->lock);
    return snapshot;
}

struct snapshot *snapshot_take(struct store *store, bool latest, struct status *st) {
    int64_t moment = clock_steady() - (latest ? 0 : STALENESS);
    store->queried = true;
    for (;;) {
        struct snapshot *snapshot =
            catalog_catch_up(store, moment, st) ? snapshot_of_catalog(store, st) : NULL;
        if (!snapshot)
            return NULL;
        snapshot->horizon = store_horizon(store);
        if (!store_is_shared(store) || snapshot->fresh_as_of >= moment)
            return snapshot;
        snapshot_release(snapshot); /* a copy of a head was started afresh in between */
    }
}

void snapshot_release(struct snapshot *snapshot) {
    if (snapshot)
        catalog_release(snapshot->store, snapshot->catalog);
    mem_free(snapshot);
}

int64_t snapshot_generation(const struct snapshot *snapshot) {
    return snapshot->catalog->manifest.generation;
}

static bool takes_tenant(const struct selection *selection, struct str tenant) {
    for (size_t i = 0; i < selection->tenant_count; i++)
        if (str_equal(selection->tenants[i], tenant))
            return true;
    return selection == &select_everything;
}

static bool takes_service(const struct selection *selection, struct str service) {
    for (size_t i = 0; i < selection->selector->len; i++) {
        const struct matcher *matcher = &selection->selector->at[i];
        if (str_equal(matcher->name, STR(LABEL_SERVICE)) && !matcher_accepts(matcher, service))
            return false;
    }
    return true;
}

bool slices_of_block(struct store *store, const struct block_meta *meta,
                     const struct selection *selection, struct time_range times, struct slices *out,
                     struct status *st) {
    if (!time_range_meets(meta->times, times) || !takes_tenant(selection, meta->tenant))
        return true;
    struct slice slice = {
        .times = times, .tenant = meta->tenant, .block = store_block(store, meta)};
    struct cache_pin *pin;
    const struct block_footer *footer = block_footer(&slice.block, &pin, st);
    bool ok = footer != NULL;
    for (size_t i = 0; ok && i < footer->parts.len; i++) {
        const struct block_part *part = &footer->parts.at[i];
        if (!time_range_meets(part->times, times) || !takes_service(selection, part->service))
            continue;
        ok = arena_str(&out->text, part->service, &slice.service, st);
        slice.block.part = *part;
        slice.block.part.service = slice.service;
        ok = ok && vec_push(out, slice, st);
    }
    cache_unpin(pin);
    return ok;
}

bool slices_of_head(const struct snapshot *snapshot, size_t index,
                    const struct selection *selection, struct time_range times, struct slices *out,
                    struct status *st) {
    struct head *head = snapshot->catalog->heads[index];
    struct head_part *part;
    for (size_t i = 0; (part = head_part_at(head, i)) != NULL; i++) {
        struct slice slice = {.times = times,
                              .tenant = part->tenant,
                              .service = part->service,
                              .snapshot = snapshot,
                              .head_index = index,
                              .part = part};
        if (takes_tenant(selection, part->tenant) && takes_service(selection, part->service) &&
            !vec_push(out, slice, st))
            return false;
    }
    return true;
}

bool snapshot_slices(const struct snapshot *snapshot, const struct selection *selection,
                     struct slices *out, struct status *st) {
    const struct manifest *manifest = &snapshot->catalog->manifest;
    struct time_range times = {selection->start, selection->end};
    if (times.min < snapshot->horizon)
        times.min = snapshot->horizon;
    for (size_t i = 0; i < manifest->blocks.len; i++)
        if (!slices_of_block(snapshot->store, &manifest->blocks.at[i], selection, times, out, st))
            return false;
    for (size_t i = 0; times.min <= times.max && i < manifest->logs.len; i++)
        if (!head_check(snapshot->catalog->heads[i], times, st) ||
            !slices_of_head(snapshot, i, selection, times, out, st))
            return false;
    return true;
}

void slices_release(struct slices *slices) {
    vec_release(slices);
    arena_release(&slices->text);
}

void slice_encode(const struct slice *slice, struct buf *out) {
    block_meta_encode(slice->block.meta, out);
    buf_sized(out, slice->service);
    buf_zigzag(out, slice->times.min);
    buf_zigzag(out, slice->times.max);
}

bool slice_decode(struct store *store, struct str bytes, const struct selection *selection,
                  struct slices *out, struct status *st) {
    struct block_meta *meta = arena_new(&out->text, struct block_meta, st);
    if (!meta)
        return false;
    struct cursor in = cursor_over(bytes);
    struct matcher service = {.name = STR(LABEL_SERVICE), .op = MATCH_EQUAL};
    struct time_range times;
    if (!block_meta_decode(&in, meta) || !cursor_sized(&in, &service.value) ||
        !cursor_zigzag(&in, &times.min) || !cursor_zigzag(&in, &times.max))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the name of a slice is malformed");
    if (!store_is_shared(store))
        return status_fail(st, STATUS_FAILED_PRECONDITION, "this process shares no bucket");
    struct selection narrowed = *selection;
    narrowed.selector = &(struct selector){.at = &service, .len = 1};
    size_t before = out->len;
    return slices_of_block(store, meta, &narrowed, times, out, st) &&
           (out->len == before + 1 ||
            status_fail(st, STATUS_INVALID_ARGUMENT, "the tenant has no such slice"));
}
