#include "tenant/adhoc.h"

#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/base/cursor.h"
#include "pkg/codec/utf8.h"
#include "pkg/codec/when.h"

#define FILES "files/"

enum { MOST_SIZE = 1 << 30, ID_DIGITS = 2 * sizeof(struct hash128) };

static const struct document_kind kind = {"uploads", .most_entries = 1000, .most_bytes = 4 << 20};

static struct document_key key_of_file(struct str tenant, struct str id) {
    char name[sizeof FILES + ID_DIGITS];
    (void)snprintf(name, sizeof name, FILES "%.*s", STR_ARG(id));
    return document_key(tenant, name);
}

static bool is_id(struct str text) {
    return text.len == ID_DIGITS && str_take_run(&text, "0123456789abcdef", true).len == ID_DIGITS;
}

bool adhoc_begin(struct adhoc *out, struct str name, struct str bytes, int64_t lifetime,
                 struct arena *arena, struct status *st) {
    if (name.len > ADHOC_MOST_NAME)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the name has %zu bytes, over the limit of %d", name.len,
                           ADHOC_MOST_NAME);
    int64_t now = clock_unix();
    *out = (struct adhoc){.name = name.len ? name : STR("profile"),
                          .uploaded = now,
                          .expires = lifetime ? when_add(now, lifetime) : 0,
                          .size = bytes.len,
                          .digest = hash_digest(bytes)};
    struct hash128 id;
    char digits[ID_DIGITS + 1];
    hash_random(&id, sizeof id);
    str_hex(id.bytes, sizeof id, digits);
    return arena_str(arena, str_from(digits), &out->id, st);
}

static void encode(const struct adhoc *upload, struct buf *out) {
    buf_sized(out, upload->name);
    buf_varints(out, (uint64_t)upload->uploaded, (uint64_t)upload->expires, upload->size);
    buf_add(out, &upload->digest, sizeof upload->digest);
    buf_sized(out, upload->format);
    buf_zigzag(out, upload->times.min);
    buf_zigzag(out, upload->times.max);
    buf_varint(out, upload->type_count);
    for (size_t i = 0; i < upload->type_count; i++)
        buf_sized(out, upload->types[i]);
}

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "an entry of the list of uploads is damaged");
}

static bool decode_text(struct cursor *in, struct arena *arena, struct str *out,
                        struct status *st) {
    if (!cursor_sized(in, out) || !utf8_is_clean(*out))
        return damaged(st);
    return arena_str(arena, *out, out, st);
}

bool adhoc_decode(const struct document_entry *entry, struct arena *arena, struct adhoc *out,
                  struct status *st) {
    struct cursor in = cursor_over(entry->value);
    uint32_t size, count;
    *out = (struct adhoc){.id = entry->key};
    if (!decode_text(&in, arena, &out->name, st))
        return false;
    if (!is_id(out->id) || !cursor_size(&in, &out->uploaded) || !cursor_size(&in, &out->expires) ||
        !cursor_below(&in, MOST_SIZE + 1, &size) ||
        !cursor_copy(&in, &out->digest, sizeof out->digest))
        return damaged(st);
    if (!decode_text(&in, arena, &out->format, st))
        return false;
    if (!cursor_zigzag(&in, &out->times.min) || !cursor_zigzag(&in, &out->times.max) ||
        !cursor_below(&in, ADHOC_MOST_TYPES + 1, &count))
        return damaged(st);
    out->size = size;
    out->type_count = count;
    out->types = arena_array(arena, count, sizeof *out->types, st);
    bool ok = out->types != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = decode_text(&in, arena, &out->types[i], st);
    return ok;
}

static bool has_expired(const struct adhoc *upload) {
    return upload->expires && upload->expires <= clock_unix();
}

static int compare_ages(const void *left, const void *right) {
    const struct adhoc *a = left, *b = right;
    return a->uploaded != b->uploaded ? COMPARE(b->uploaded, a->uploaded)
                                      : str_compare(a->id, b->id);
}

bool adhoc_list(struct bucket *bucket, struct str tenant, struct arena *arena,
                struct adhoc_list *out, struct status *st) {
    struct document list;
    if (!document_get(bucket, &kind, tenant, arena, &list, st))
        return false;
    *out = (struct adhoc_list){arena_array(arena, list.len, sizeof *out->at, st), 0};
    if (!out->at)
        return false;
    for (size_t i = 0; i < list.len; i++) {
        if (!adhoc_decode(&list.at[i], arena, &out->at[out->len], st))
            return false;
        out->len += !has_expired(&out->at[out->len]);
    }
    vec_sort(out->at, out->len, sizeof *out->at, compare_ages);
    return true;
}

static bool not_found(struct str id, struct status *st) {
    return status_fail(st, STATUS_NOT_FOUND,
                       "there is no upload \"%.*s\"; it may have been deleted, or have expired",
                       STR_ARG(id));
}

static bool find_in(const struct document *list, struct str id, struct adhoc *out,
                    struct status *st) {
    const struct document_entry *entry = document_find(list, id);
    if (!entry)
        return not_found(id, st);
    return adhoc_decode(entry, list->arena, out, st) && (!has_expired(out) || not_found(id, st));
}

bool adhoc_find(struct bucket *bucket, struct str tenant, struct str id, struct arena *arena,
                struct adhoc *out, struct status *st) {
    struct document list;
    return document_get(bucket, &kind, tenant, arena, &list, st) && find_in(&list, id, out, st);
}

/* A file that is absent is lost, unless its upload has just been deleted. */
static bool explain_absence(struct bucket *bucket, struct str tenant, struct str id,
                            struct status *st) {
    struct arena arena = {0};
    if (adhoc_find(bucket, tenant, id, &arena, &(struct adhoc){0}, st))
        status_set(st, STATUS_DATA_LOSS, "%s is missing", key_of_file(tenant, id).text);
    arena_release(&arena);
    return false;
}

bool adhoc_read(struct bucket *bucket, struct str tenant, const struct adhoc *upload,
                struct buf *out, struct status *st) {
    struct document_key key = key_of_file(tenant, upload->id);
    if (!bucket_get(bucket, key.text, out, NULL, st))
        return st->code == STATUS_NOT_FOUND && explain_absence(bucket, tenant, upload->id, st);
    struct hash128 digest = hash_digest(buf_view(out));
    return hash128_equal(&digest, &upload->digest) ||
           status_fail(st, STATUS_DATA_LOSS, "%s is damaged", key.text);
}

/* Every change also unlists what has expired. */
struct change {
    struct str tenant;
    const struct adhoc *added; /* these two may be NULL */
    const struct str *removed;
    VEC(struct str) unlisted;
};

static bool unlist(struct change *c, struct document *list, struct str id, struct status *st) {
    (void)document_remove(list, id);
    return vec_push(&c->unlisted, id, st);
}

static bool list_new(const struct change *c, struct document *list, uint64_t held,
                     struct status *st) {
    if (held + c->added->size > MOST_SIZE)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "the uploads of the tenant %.*s would take more than 1 GiB, which is "
                           "the limit; delete some",
                           STR_ARG(c->tenant));
    struct buf value = {0};
    encode(c->added, &value);
    bool ok = document_set_copy(list, c->added->id, &value, st);
    buf_release(&value);
    /* One entry that cannot be read would make the whole list useless. */
    return ok &&
           (adhoc_decode(document_find(list, c->added->id), list->arena, &(struct adhoc){0}, st) ||
            (st->code == STATUS_DATA_LOSS &&
             status_fail(st, STATUS_INTERNAL, "what was found in the file cannot be listed")));
}

static bool edit(void *arg, struct document *list, struct status *st) {
    struct change *c = arg;
    struct adhoc upload;
    uint64_t held = 0;
    c->unlisted.len = 0;
    if (c->removed && !(find_in(list, *c->removed, &upload, st) && unlist(c, list, upload.id, st)))
        return false;
    for (size_t i = list->len; i--;) {
        if (!adhoc_decode(&list->at[i], list->arena, &upload, st))
            return false;
        if (!has_expired(&upload))
            held += upload.size;
        else if (!unlist(c, list, upload.id, st))
            return false;
    }
    return !c->added || list_new(c, list, held, st);
}

/* If this fails, a later sweep deletes the file. */
static void discard_file(struct bucket *bucket, struct str tenant, struct str id) {
    (void)bucket_delete(bucket, key_of_file(tenant, id).text, &(struct status){0});
}

static void discard_unlisted(struct bucket *bucket, const struct change *c) {
    for (size_t i = 0; i < c->unlisted.len; i++)
        discard_file(bucket, c->tenant, c->unlisted.at[i]);
}

/* On a full disk the files go first, as the new list needs their room. */
static bool change_list(struct bucket *bucket, struct change c, struct arena *arena,
                        struct status *st) {
    if (!document_check_kept(bucket, &kind, st))
        return false;
    uint64_t times_full = bucket_times_full(bucket);
    bool ok = document_change(bucket, &kind, c.tenant, arena, edit, &c, st);
    if (!ok && st->code == STATUS_UNAVAILABLE && c.unlisted.len &&
        bucket_times_full(bucket) != times_full) {
        discard_unlisted(bucket, &c);
        ok = document_change(bucket, &kind, c.tenant, arena, edit, &c, st);
    }
    if (ok)
        discard_unlisted(bucket, &c);
    vec_release(&c.unlisted);
    return ok;
}

bool adhoc_add(struct bucket *bucket, struct str tenant, const struct adhoc *upload,
               struct str bytes, struct arena *arena, struct status *st) {
    if (!document_check_kept(bucket, &kind, st))
        return false;
    /* Only an earlier try of this write can have taken the key. */
    if (!bucket_put(bucket, key_of_file(tenant, upload->id).text, bytes, NULL, NULL, st) &&
        st->code != STATUS_FAILED_PRECONDITION)
        return status_wrap(st, "cannot store the upload");
    if (change_list(bucket, (struct change){tenant, .added = upload}, arena, st))
        return true;
    if (st->code != STATUS_UNAVAILABLE) /* it is certain not to be listed */
        discard_file(bucket, tenant, upload->id);
    return false;
}

bool adhoc_delete(struct bucket *bucket, struct str tenant, struct str id, struct arena *arena,
                  struct status *st) {
    return change_list(bucket, (struct change){tenant, .removed = &id}, arena, st);
}

struct old_files {
    VEC_OF(struct str); /* their IDs */
    struct arena *arena;
    int64_t young;
};

static bool note_old(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct old_files *old = arg;
    struct str id = str_from(strrchr(entry->key, '/') + 1);
    return entry->modified >= old->young || !is_id(id) ||
           (arena_str(old->arena, id, &id, st) && vec_push(old, id, st));
}

bool adhoc_sweep(struct bucket *bucket, struct str tenant, int64_t young, struct status *st) {
    struct arena arena = {0};
    struct old_files old = {.arena = &arena, .young = young};
    struct document list;
    bool ok = change_list(bucket, (struct change){.tenant = tenant}, &arena, st) &&
              bucket_list(bucket, document_key(tenant, FILES).text, note_old, &old, st) &&
              (!old.len || document_get(bucket, &kind, tenant, &arena, &list, st));
    for (size_t i = 0; ok && i < old.len; i++)
        ok = document_find(&list, old.at[i]) ||
             bucket_delete(bucket, key_of_file(tenant, old.at[i]).text, st);
    vec_release(&old);
    arena_release(&arena);
    return ok;
}
