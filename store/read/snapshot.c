#include "store/read/snapshot.h"

#include "store/encoding/keys.h"
#include "store/read/block_partition.h"
#include "store/read/head_partition.h"
#include "store/read/peer_names.h"

struct store_snapshot {
    struct snapshot snapshot;
    struct catalog_snapshot *content;
    int64_t horizon; /* read once, so that all of a query's reads agree on it */
};

static struct snapshot *take(struct source *source, bool latest, struct status *st) {
    struct catalog_source *s = (struct catalog_source *)source;
    struct catalog_snapshot *content = follower_snapshot(s->follower, latest, st);
    if (!content)
        return NULL;
    struct store_snapshot *snapshot = mem_new(struct store_snapshot, st);
    if (!snapshot) {
        catalog_snapshot_release(content);
        return NULL;
    }
    int64_t horizon = policy_horizon(catalog_policy(s->catalog));
    *snapshot = (struct store_snapshot){
        {source, content->generation->manifest.generation}, content, horizon};
    return &snapshot->snapshot;
}

static void release(struct snapshot *snapshot) {
    catalog_snapshot_release(((struct store_snapshot *)snapshot)->content);
    mem_free(snapshot);
}

/* Tenant by tenant, so that one is listed once however often the selection names it. */
static bool list_blocks(const struct generation *generation, const struct selection *selection,
                        struct time_range range, struct slices *out, struct status *st) {
    const struct manifest *manifest = &generation->manifest;
    for (size_t i = 0; i < manifest->by_tenant.len;) {
        struct str tenant = manifest->by_tenant.at[i]->tenant;
        if (selection_takes_tenant(selection, tenant) &&
            !tenant_partitions(generation, tenant, selection, range, out, st))
            return false;
        i += manifest_blocks_of(manifest, tenant).len;
    }
    return true;
}

static bool refuse_aside(const struct aside *aside, struct status *st) {
    struct key key = key_of_block(&aside->meta.id);
    if (aside->reason == ASIDE_WAITING)
        return status_fail(st, STATUS_DATA_LOSS,
                           "the profiles in %s are set aside, since a block of the same times "
                           "cannot be read; see fornax admin verify",
                           key.text);
    return status_fail(st, STATUS_UNAVAILABLE,
                       "%s is within the retention again, and a compactor has yet to bring it back "
                       "from the trash",
                       key.text);
}

/* An answer without the rows that are on their way back would be short, and with them might count
 * some twice. */
static bool check_asides(const struct store_snapshot *s, const struct selection *selection,
                         struct time_range range, struct status *st) {
    const struct generation *generation = s->content->generation;
    const struct asides *asides = &generation->manifest.asides;
    struct slices slices = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < asides->len; i++) {
        const struct aside *aside = &asides->at[i];
        if (aside->reason == ASIDE_WAITING || aside_is_regretted(aside, s->horizon))
            ok = block_partitions(generation->catalog, &aside->meta, selection, range, &slices,
                                  st) &&
                 (!slices.len || refuse_aside(aside, st));
    }
    slices_release(&slices);
    return ok;
}

static bool list(const struct snapshot *snapshot, const struct selection *selection,
                 struct slices *out, struct status *st) {
    const struct store_snapshot *s = (const struct store_snapshot *)snapshot;
    const struct generation *generation = s->content->generation;
    const struct manifest *manifest = &generation->manifest;
    struct time_range range = {selection->start, selection->end};
    if (range.min < s->horizon && !((const struct catalog_source *)snapshot->source)->sees_expired)
        range.min = s->horizon;
    if (range.min > range.max)
        return true;
    if (!list_blocks(generation, selection, range, out, st) ||
        !check_asides(s, selection, range, st))
        return false;
    for (size_t i = 0; i < manifest->logs.len; i++) {
        if (!head_check_as_of(generation->heads[i], s->content->visible[i], range, st))
            return false;
        struct head_choice head = {s->content, generation->heads[i], s->content->visible[i], i};
        if (!head_partitions(head, selection, range, out, st))
            return false;
    }
    return true;
}

static bool decode(struct source *source, const struct str *names, size_t count,
                   const struct selection *selection, struct slices *out, struct status *st) {
    struct catalog *catalog = ((struct catalog_source *)source)->catalog;
    return peer_names_decode(catalog, names, count, selection, out, st);
}

void catalog_source_init(struct catalog_source *source, struct catalog *catalog,
                         struct follower *follower, bool sees_expired) {
    static const struct source_ops ops = {
        .snapshot = take, .release = release, .slices = list, .decode = decode};
    *source = (struct catalog_source){{&ops}, catalog, follower, sees_expired};
}
