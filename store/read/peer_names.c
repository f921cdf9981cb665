#include "store/read/peer_names.h"

#include "store/read/block_partition.h"
#include "store/read/prefetch.h"

/* What block_partition.c encodes. */
struct name {
    struct block_meta meta;
    struct str service;
    struct time_range range;
    uint64_t part;
};

static bool no_such_slice(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the tenant has no such slice");
}

static bool read_name(struct str bytes, const struct selection *selection, struct name *out,
                      struct status *st) {
    struct cursor in = cursor_over(bytes);
    if (!block_meta_decode(&in, &out->meta) || !cursor_sized(&in, &out->service) ||
        !cursor_zigzag(&in, &out->range.min) || !cursor_zigzag(&in, &out->range.max) ||
        !block_meta_decode_index_size(&in, &out->meta) || !cursor_varint(&in, &out->part))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the name of a slice is malformed");
    return selection_takes_tenant(selection, out->meta.tenant) || no_such_slice(st);
}

/* Of the service's partitions in that block, keeps the one that is named. */
static bool find(const struct catalog *catalog, const struct name *name, struct slices *out,
                 struct status *st) {
    struct service_selection service;
    select_service(&service, &name->meta.tenant, name->service);
    size_t before = out->len;
    if (!block_partitions(catalog, &name->meta, &service.selection, name->range, out, st))
        return false;
    for (size_t i = before; i < out->len; i++) {
        if (out->at[i]->id.part == name->part) {
            out->at[before] = out->at[i];
            out->len = before + 1;
            return true;
        }
    }
    return no_such_slice(st);
}

bool peer_names_decode(const struct catalog *catalog, const struct str *names, size_t count,
                       const struct selection *selection, struct slices *out, struct status *st) {
    struct name *read = arena_array(&out->arena, count, sizeof *read, st);
    const struct block_meta **metas =
        read ? arena_array(&out->arena, count, sizeof *metas, st) : NULL;
    if (!metas)
        return false;
    for (size_t i = 0; i < count; i++) {
        metas[i] = &read[i].meta;
        if (!read_name(names[i], selection, &read[i], st))
            return false;
    }
    if (!catalog_is_shared(catalog))
        return status_fail(st, STATUS_FAILED_PRECONDITION, "this process shares no bucket");
    bool ok = true;
    for (size_t first = 0, covered; ok && first < count; first += covered) {
        struct cache_pins pins = {0};
        ok = prefetch_footers(catalog, (struct block_list){metas + first, count - first}, &covered,
                              &pins, st);
        for (size_t i = first; ok && i < first + covered; i++)
            ok = find(catalog, &read[i], out, st);
        cache_pins_release(&pins);
    }
    return ok;
}
