#include "tenant/document.h"

#include <stdio.h>

#include "pkg/base/cursor.h"
#include "pkg/base/hash.h"
#include "pkg/bucket/amend.h"

#define MAGIC "FORNAXTD"
enum { VERSION = 1 };

struct document_key document_key(struct str tenant, const char *name) {
    struct document_key key;
    (void)snprintf(key.text, sizeof key.text, DOCUMENT_FOLDER "%.*s/%s", (int)tenant.len,
                   tenant.ptr, name);
    return key;
}

void document_encode(const struct document *document, struct buf *out) {
    buf_text(out, MAGIC);
    buf_u32le(out, VERSION);
    for (size_t i = 0; i < DOCUMENT_RECENT_CHANGES; i++)
        buf_u64le(out, document->changes[i]);
    buf_varint(out, document->len);
    for (size_t i = 0; i < document->len; i++) {
        buf_sized(out, document->at[i].key);
        buf_sized(out, document->at[i].value);
    }
    buf_u64le(out, hash_checksum(buf_view(out)));
}

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "the document is damaged; delete it to start afresh");
}

static bool reserve(struct document *document, size_t count, struct status *st) {
    if (count <= document->cap)
        return true;
    struct document_entry *at = arena_array(document->arena, count, sizeof *at, st);
    if (!at)
        return false;
    for (size_t i = 0; i < document->len; i++)
        at[i] = document->at[i];
    document->at = at;
    document->cap = count;
    return true;
}

static bool decode_entry(struct cursor *in, struct document *out, struct status *st) {
    struct document_entry *entry = &out->at[out->len];
    if (!cursor_sized(in, &entry->key) || !cursor_sized(in, &entry->value) ||
        (out->len && str_compare(entry[-1].key, entry->key) >= 0))
        return damaged(st);
    out->len++;
    return arena_str(out->arena, entry->key, &entry->key, st) &&
           arena_str(out->arena, entry->value, &entry->value, st);
}

bool document_decode(struct str bytes, struct document *out, struct status *st) {
    struct cursor in;
    uint32_t version, count;
    if (!amend_open(bytes, STR(MAGIC), &version, &in))
        return damaged(st);
    if (version != VERSION)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "the document has version %u, and this release reads %d", version,
                           VERSION);
    for (size_t i = 0; i < DOCUMENT_RECENT_CHANGES; i++)
        if (!cursor_u64le(&in, &out->changes[i]))
            return damaged(st);
    if (!cursor_below(&in, in.left / 2 + 1, &count))
        return damaged(st);
    if (!reserve(out, count, st))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!decode_entry(&in, out, st))
            return false;
    return true;
}

bool document_get(struct bucket *bucket, const struct document_kind *kind, struct str tenant,
                  struct arena *arena, struct document *out, struct status *st) {
    *out = (struct document){.arena = arena};
    if (!bucket)
        return true;
    struct document_key key = document_key(tenant, kind->name);
    struct buf bytes = {0};
    bool ok;
    if (bucket_get(bucket, key.text, &bytes, &out->version, st))
        ok = document_decode(buf_view(&bytes), out, st) ||
             status_wrap(st, "%s/%s", bucket_name(bucket), key.text);
    else
        ok = st->code == STATUS_NOT_FOUND;
    buf_release(&bytes);
    return ok;
}

static int compare_entries(const void *a, const void *b) {
    return str_compare(((const struct document_entry *)a)->key,
                       ((const struct document_entry *)b)->key);
}

static size_t place_of(const struct document *document, struct str key) {
    return vec_seek(document->at, document->len, sizeof *document->at,
                    &(struct document_entry){.key = key}, compare_entries);
}

const struct document_entry *document_find(const struct document *document, struct str key) {
    size_t i = place_of(document, key);
    return i < document->len && str_equal(document->at[i].key, key) ? &document->at[i] : NULL;
}

bool document_set(struct document *document, struct str key, struct str value, struct status *st) {
    size_t i = place_of(document, key);
    if (!document_find(document, key)) {
        if (document->len == document->cap && !reserve(document, 2 * document->len + 1, st))
            return false;
        memmove(&document->at[i + 1], &document->at[i],
                (document->len++ - i) * sizeof *document->at);
    }
    document->at[i] = (struct document_entry){key, value};
    document->is_edited = true;
    return true;
}

bool document_set_copy(struct document *document, struct str key, const struct buf *value,
                       struct status *st) {
    struct str copy;
    return buf_ok(value, st) && arena_str(document->arena, buf_view(value), &copy, st) &&
           document_set(document, key, copy, st);
}

bool document_remove(struct document *document, struct str key) {
    if (!document_find(document, key))
        return false;
    size_t i = place_of(document, key);
    memmove(&document->at[i], &document->at[i + 1], (--document->len - i) * sizeof *document->at);
    document->is_edited = true;
    return true;
}

struct change {
    struct bucket *bucket;
    const struct document_kind *kind;
    struct str tenant;
    struct arena *arena;
    document_edit *edit;
    void *arg;
    uint64_t id;
};

static size_t size_of(const struct document *document) {
    size_t size = 0;
    for (size_t i = 0; i < document->len; i++)
        size += document->at[i].key.len + document->at[i].value.len;
    return size;
}

static bool edit_within_limits(const struct change *c, struct document *document,
                               struct status *st) {
    size_t entries_before = document->len, size_before = size_of(document);
    if (!c->edit(c->arg, document, st))
        return false;
    if (document->len > entries_before && document->len > c->kind->most_entries)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "the tenant %.*s has %zu %s, which is the limit; delete some",
                           STR_ARG(c->tenant), c->kind->most_entries, c->kind->name);
    size_t size = size_of(document);
    return size <= size_before || size <= c->kind->most_bytes ||
           status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                       "the %s of the tenant %.*s would take %zu bytes, and the limit is %zu",
                       c->kind->name, STR_ARG(c->tenant), size, c->kind->most_bytes);
}

/* A write that seemed to lose may have won. */
static bool has_change(const struct document *document, uint64_t id) {
    for (size_t i = 0; i < DOCUMENT_RECENT_CHANGES; i++)
        if (document->changes[i] == id)
            return true;
    return false;
}

static bool try_change(void *arg, bool *has_lost, struct status *st) {
    const struct change *c = arg;
    struct document document;
    if (!document_get(c->bucket, c->kind, c->tenant, c->arena, &document, st))
        return false;
    if (has_change(&document, c->id))
        return true;
    if (!edit_within_limits(c, &document, st))
        return false;
    if (!document.is_edited)
        return true;
    memmove(document.changes + 1, document.changes, sizeof document.changes - sizeof c->id);
    document.changes[0] = c->id;
    struct buf bytes = {0};
    document_encode(&document, &bytes);
    bool ok = buf_ok(&bytes, st) &&
              bucket_put(c->bucket, document_key(c->tenant, c->kind->name).text, buf_view(&bytes),
                         document.version.text[0] ? &document.version : NULL, NULL, st);
    *has_lost = !ok && st->code == STATUS_FAILED_PRECONDITION;
    buf_release(&bytes);
    return ok || status_wrap(st, "cannot store the %s", c->kind->name);
}

bool document_check_kept(const struct bucket *bucket, const struct document_kind *kind,
                         struct status *st) {
    return bucket || status_fail(st, STATUS_FAILED_PRECONDITION,
                                 "this server has nowhere to keep %s; give it --data or --bucket",
                                 kind->name);
}

bool document_change(struct bucket *bucket, const struct document_kind *kind, struct str tenant,
                     struct arena *arena, document_edit *edit, void *arg, struct status *st) {
    if (!document_check_kept(bucket, kind, st))
        return false;
    struct change change = {bucket, kind, tenant, arena, edit, arg, 0};
    while (!change.id)
        hash_random(&change.id, sizeof change.id);
    return amend_object(document_key(tenant, kind->name).text, try_change, &change, st);
}

struct tenant_visitor {
    bool (*visit)(void *arg, struct str tenant, struct status *st);
    void *arg;
};

static bool visit_folder(void *arg, const char *folder, struct status *st) {
    const struct tenant_visitor *visitor = arg;
    struct str tenant = str_slice(str_from(folder), STR(DOCUMENT_FOLDER).len, strlen(folder) - 1);
    return visitor->visit(visitor->arg, tenant, st);
}

bool document_list_tenants(struct bucket *bucket,
                           bool (*visit)(void *arg, struct str tenant, struct status *st),
                           void *arg, struct status *st) {
    return !bucket || bucket_list_folders(bucket, DOCUMENT_FOLDER, visit_folder,
                                          &(struct tenant_visitor){visit, arg}, st);
}
