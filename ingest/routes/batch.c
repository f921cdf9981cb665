#include "ingest/routes/batch.h"

#include "ingest/totals/pushed.h"
#include "ingest/totals/totals.h"
#include "pkg/format/common/input.h"

void batch_digest(struct batch *batch, struct str bytes) {
    struct hash128 pair[] = {batch->content, hash_digest(bytes)};
    batch->content = hash_digest(str_bytes(pair, sizeof pair));
}

bool batch_expand(const struct batch *batch, struct str *bytes, enum compression compression,
                  struct buf *store, struct status *st) {
    size_t limit = batch->ingester->limits.profile_bytes;
    limit = limit ? limit : SIZE_MAX;
    if (compression) {
        if (!compression_expand(compression, *bytes, limit, store, st))
            return false;
        *bytes = buf_view(store);
    }
    return bytes->len <= limit || input_too_large(limit, st);
}

bool batch_refuse(struct batch *batch, struct str service, enum ingest_refusal reason,
                  struct status *st) {
    bool over_size = st->code == STATUS_OUT_OF_RANGE;
    (void)ingest_refuse(batch->ingester, batch->tenant, service, reason, st);
    batch->too_large = over_size || st->code == STATUS_RESOURCE_EXHAUSTED;
    return false;
}

static bool fill_item(struct batch *batch, struct profile *profile, struct labels labels,
                      struct arena *arena, struct ingest_item *item, struct status *st) {
    struct label *all = arena_array(arena, labels.len + 1, sizeof *all, st);
    if (!all)
        return false;
    for (size_t i = 0; i < labels.len; i++)
        all[i] = labels.at[i];
    all[labels.len] =
        (struct label){STR(LABEL_NAME), ingest_default_name(batch->read.format, profile)};
    batch_digest(batch, STR("")); /* equal profiles in one request all count */
    *item =
        (struct ingest_item){.profile = profile,
                             .labels = {all, labels.len + 1},
                             .content = batch->content,
                             .format = batch->read.format,
                             .is_cumulative = batch->may_be_cumulative && totals_are_in(profile),
                             .recorded = batch->recorded};
    return true;
}

bool batch_store(struct batch *batch, struct labels labels, struct status *st) {
    const struct profile_list *profiles = &batch->read.profiles;
    struct arena arena = {0};
    struct ingest_item *items = arena_array(&arena, profiles->len, sizeof *items, st);
    bool ok = items != NULL;
    for (size_t i = 0; ok && i < profiles->len; i++) {
        ok = fill_item(batch, profiles->at[i], labels, &arena, &items[i], st);
        items[i].message = batch->messages ? batch->messages->at[i] : 0;
    }
    if (ok && batch->messages)
        ok = ingest_write_sound(batch->ingester, batch->tenant, items, profiles->len,
                                &batch->rejects, st);
    else if (ok)
        ok = pushed_write(batch->ingester, batch->tenant, items, profiles->len, &batch->report, st);
    else
        (void)batch_refuse(batch, labels_get(labels, STR(LABEL_SERVICE)), INGEST_UNAVAILABLE, st);
    batch->too_large = !ok && st->code == STATUS_RESOURCE_EXHAUSTED;
    arena_release(&arena);
    return ok;
}
