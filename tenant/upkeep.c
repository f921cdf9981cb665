#include "tenant/upkeep.h"

#include "pkg/base/clock.h"
#include "pkg/bucket/key_list.h"
#include "tenant/adhoc.h"

struct sweep {
    struct bucket *bucket;
    int64_t young;
};

static bool sweep_tenant(void *arg, struct str tenant, struct status *st) {
    const struct sweep *sweep = arg;
    return adhoc_sweep(sweep->bucket, tenant, sweep->young, st) || st->code == STATUS_DATA_LOSS ||
           st->code == STATUS_FAILED_PRECONDITION;
}

bool tenants_sweep(struct bucket *bucket, int64_t young, struct status *st) {
    int64_t latest = clock_unix() - CLOCK_HOUR;
    struct sweep sweep = {bucket, young < latest ? young : latest};
    return document_list_tenants(bucket, sweep_tenant, &sweep, st);
}

struct verification {
    struct bucket *bucket;
    struct upkeep_check *check;
    struct str tenant;
    struct arena arena;
};

/* Whether the failure was damage, which has then been told of. */
static bool tell_damage(const struct verification *v, const struct status *st) {
    if (st->code != STATUS_DATA_LOSS)
        return false;
    v->check->found(v->check->arg, st->message);
    v->check->damaged++;
    return true;
}

static bool verify_document(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct verification *v = arg;
    struct document_kind kind = {.name = entry->key + strlen(document_key(v->tenant, "").text)};
    if (strchr(kind.name, '/'))
        return true;
    v->check->objects++;
    if (document_get(v->bucket, &kind, v->tenant, &v->arena, &(struct document){0}, st))
        return true;
    return tell_damage(v, st) &&
           (!v->check->drop_damaged || bucket_delete(v->bucket, entry->key, st));
}

static bool verify_upload(struct verification *v, const struct adhoc *upload, struct status *st) {
    struct buf bytes = {0};
    v->check->objects++;
    bool ok = adhoc_read(v->bucket, v->tenant, upload, &bytes, st);
    buf_release(&bytes);
    if (!ok && tell_damage(v, st))
        ok = !v->check->drop_damaged ||
             adhoc_delete(v->bucket, v->tenant, upload->id, &v->arena, st);
    return ok || st->code == STATUS_NOT_FOUND;
}

static bool verify_tenant(void *arg, struct str tenant, struct status *st) {
    struct verification *v = arg;
    struct adhoc_list list = {0};
    v->tenant = tenant;
    bool ok = bucket_list(v->bucket, document_key(tenant, "").text, verify_document, v, st);
    if (ok && !adhoc_list(v->bucket, tenant, &v->arena, &list, st))
        ok = st->code == STATUS_DATA_LOSS; /* which has been told of */
    for (size_t i = 0; ok && i < list.len; i++)
        ok = cancel_check(v->check->cancel, st) && verify_upload(v, &list.at[i], st);
    arena_release(&v->arena);
    return ok;
}

bool tenants_verify(struct bucket *bucket, struct upkeep_check *check, struct status *st) {
    return document_list_tenants(bucket, verify_tenant,
                                 &(struct verification){bucket, .check = check}, st);
}

static bool note_key(void *keys, const struct bucket_entry *entry, struct status *st) {
    return key_list_add(keys, entry->key, st);
}

bool tenants_delete(struct bucket *bucket, struct str tenant, bool dry_run, size_t *objects,
                    struct status *st) {
    struct key_list keys = {0};
    bool ok = bucket_list(bucket, document_key(tenant, "").text, note_key, &keys, st) &&
              (dry_run || bucket_delete_many(bucket, keys.at, keys.len, st));
    *objects = keys.len;
    key_list_release(&keys);
    return ok;
}
