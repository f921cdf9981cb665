#include "store/read/snapshot.h"

#include "store/encoding/keys.h"
#include "store/read/block_partition.h"
#include "store/read/head_partition.h"
#include "store/read/peer_names.h"

struct store_snapshot {
    struct snapshot snapshot;
    struct catalog_snapshot *content;
    /* Read once, so that all of a query's reads agree on each tenant's horizon. */
    struct policy policy;
    int64_t now;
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
    *snapshot = (struct store_snapshot){{source, content->generation->manifest.generation},
                                        content,
                                        catalog_policy(s->catalog),
                                        clock_unix()};
    return &snapshot->snapshot;
}

static void release(struct snapshot *snapshot) {
    catalog_snapshot_release(((struct store_snapshot *)snapshot)->content);
    mem_free(snapshot);
}

static int64_t horizon_of(const struct store_snapshot *s, struct str tenant) {
    int64_t age = terms_policy(&s->content->generation->manifest.terms, s->policy, tenant).age;
    return age ? s->now - age : INT64_MIN;
}

/* In the order of the manifest's tenants. */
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
        if (aside->reason == ASIDE_WAITING ||
            aside_is_regretted(aside, horizon_of(s, aside->meta.tenant)))
            ok = block_partitions(generation->catalog, &aside->meta, selection, range, &slices,
                                  st) &&
                 (!slices.len || refuse_aside(aside, st));
    }
    slices_release(&slices);
    return ok;
}

static bool list_since(const struct store_snapshot *s, const struct selection *selection,
                       int64_t horizon, struct slices *out, struct status *st) {
    const struct generation *generation = s->content->generation;
    const struct manifest *manifest = &generation->manifest;
    struct time_range range = {selection->start, selection->end};
    if (range.min < horizon && !((const struct catalog_source *)s->snapshot.source)->sees_expired)
        range.min = horizon;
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

/* Each tenant has its own horizon. Neighbours in the selection that share one are listed together.
 */
static bool list(const struct snapshot *snapshot, const struct selection *selection,
                 struct slices *out, struct status *st) {
    const struct store_snapshot *s = (const struct store_snapshot *)snapshot;
    if (!s->content->generation->manifest.terms.now.len)
        return list_since(s, selection, horizon_of(s, STR("")), out, st);
    struct selection part = *selection;
    for (size_t first = 0, end = 0; first < selection->tenant_count; first = end) {
        int64_t horizon = horizon_of(s, selection->tenants[first]);
        while (end < selection->tenant_count && horizon_of(s, selection->tenants[end]) == horizon)
            end++;
        part.tenants = &selection->tenants[first];
        part.tenant_count = end - first;
        if (!list_since(s, &part, horizon, out, st))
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
