#include "store/catalog/manifest_object.h"

#include "store/encoding/keys.h"

static bool decode(struct bucket *bucket, const char *key, struct manifest *manifest,
                   struct status *st) {
    return manifest_decode(manifest, st) || status_wrap(st, "%s/%s", bucket_name(bucket), key);
}

bool manifest_get(struct bucket *bucket, const char *key, struct manifest *manifest,
                  struct status *st) {
    return bucket_get(bucket, key, &manifest->bytes, &manifest->version, st) &&
           decode(bucket, key, manifest, st);
}

bool manifest_get_if_changed(struct bucket *bucket, struct manifest *manifest, bool *changed,
                             struct status *st) {
    return bucket_get_if_changed(bucket, KEY_MANIFEST, &manifest->bytes, &manifest->version,
                                 changed, st) &&
           (!*changed || decode(bucket, KEY_MANIFEST, manifest, st));
}

static bool refuse_stray(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct hash128 id;
    return !key_id(entry->key, &id) ||
           status_fail(st, STATUS_DATA_LOSS, "%s/" KEY_MANIFEST " is missing, though %s is there",
                       bucket_name(arg), entry->key);
}

/* Starting empty beside data whose manifest was lost would hide that data. A checkpoint that is
 * left of an emptied store would make the new one seem to have gone back. */
static bool create(struct bucket *bucket, const struct policy *policy, struct status *st) {
    if (!bucket_list(bucket, KEY_BLOCKS, refuse_stray, bucket, st) ||
        !bucket_list(bucket, KEY_LOGS, refuse_stray, bucket, st))
        return false;
    if (!policy)
        return status_fail(st, STATUS_NOT_FOUND, "%s has no manifest: it is no fornax store",
                           bucket_name(bucket));
    struct manifest first = {0};
    bool ok = manifest_make(&(struct manifest){.generation = 1, .policy = *policy}, &first, st) &&
              bucket_delete(bucket, KEY_CHECKPOINT, st) &&
              bucket_put(bucket, KEY_MANIFEST, buf_view(&first.bytes), NULL, NULL, st);
    manifest_release(&first);
    return ok;
}

static bool get_or_create(struct bucket *bucket, const struct policy *first,
                          struct manifest *manifest, struct status *st) {
    if (manifest_get(bucket, KEY_MANIFEST, manifest, st))
        return true;
    if (st->code != STATUS_NOT_FOUND)
        return false;
    struct status creating; /* it also fails if another process was quicker */
    bool created = create(bucket, first, &creating);
    if (manifest_get(bucket, KEY_MANIFEST, manifest, st))
        return true;
    if (!created && st->code == STATUS_NOT_FOUND)
        *st = creating;
    return false;
}

bool manifest_open(struct bucket *bucket, const struct policy *first, struct manifest *manifest,
                   struct status *st) {
    struct status failure;
    if (get_or_create(bucket, first, manifest, &failure))
        return true;
    return status_fail(st, failure.code, "%s%s", failure.message,
                       failure.code == STATUS_DATA_LOSS ? "; " REBUILD_ADVICE : "");
}

bool manifest_put_checkpoint(struct bucket *bucket, const struct manifest *manifest,
                             struct status *st) {
    enum { MOST_RACES = 8 };
    for (int races = 0; races < MOST_RACES; races++) {
        struct manifest old = {0};
        bool is_sound = manifest_get(bucket, KEY_CHECKPOINT, &old, st);
        bool is_as_new = is_sound && old.generation >= manifest->generation;
        struct bucket_version version = old.version;
        manifest_release(&old);
        if (is_as_new)
            return true;
        bool exists = is_sound || st->code == STATUS_DATA_LOSS;
        if (!exists && st->code != STATUS_NOT_FOUND)
            return false;
        if (bucket_put(bucket, KEY_CHECKPOINT, buf_view(&manifest->bytes), exists ? &version : NULL,
                       NULL, st))
            return true;
        if (st->code != STATUS_FAILED_PRECONDITION)
            break;
    }
    return false;
}
