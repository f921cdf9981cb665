#include "symdb/native/upload/list.h"

#include <stdatomic.h>
#include <stdio.h>

#include "pkg/bucket/amend.h"
#include "pkg/codec/utf8.h"

#define MAGIC "FORNAXSL"
enum { VERSION = 1, LEAST_UPLOAD_SIZE = 11 };

static _Atomic uint64_t changes;

static struct upload_key make_key(struct str tenant, const char *name, const char *ending) {
    struct upload_key key;
    (void)snprintf(key.text, sizeof key.text, UPLOAD_FOLDER "%.*s/%s%s", (int)tenant.len,
                   tenant.ptr, name, ending);
    return key;
}

struct upload_key upload_key_of_folder(struct str tenant) {
    return make_key(tenant, "", "");
}

struct upload_key upload_key_of_list(struct str tenant) {
    return make_key(tenant, "list", "");
}

struct upload_key upload_key_of_table(struct str tenant, const struct hash128 *table) {
    char hex[2 * sizeof *table + 1];
    str_hex(table->bytes, sizeof *table, hex);
    return make_key(tenant, hex, ".table");
}

bool upload_key_read(const char *key, struct str *tenant, struct hash128 *table) {
    struct str name;
    *table = (struct hash128){0};
    if (!str_cut(str_slice(str_from(key), STR(UPLOAD_FOLDER).len, SIZE_MAX), '/', tenant, &name))
        return false;
    if (strcmp(key, upload_key_of_list(*tenant).text) == 0)
        return true;
    return str_unhex(str_slice(name, 0, 2 * sizeof *table), table->bytes, sizeof *table) &&
           strcmp(key, upload_key_of_table(*tenant, table).text) == 0;
}

static void encode_table(const struct upload_table *table, struct buf *out) {
    buf_varint(out, table->size);
    if (!table->size)
        return;
    buf_add(out, &table->id, sizeof table->id);
    buf_varints(out, table->origins, table->file_size);
}

void upload_list_encode(const struct upload_list *list, struct buf *out) {
    buf_text(out, MAGIC);
    buf_u32le(out, VERSION);
    buf_varint(out, list->len);
    for (size_t i = 0; i < list->len; i++) {
        const struct upload *u = &list->at[i];
        buf_sized(out, str_bytes(u->id.bytes, u->id.len));
        buf_sized(out, u->name);
        buf_sized(out, u->go_id);
        buf_sized(out, u->otel_id);
        buf_varints(out, u->type, (uint64_t)u->started, (uint64_t)u->finished, u->is_under_way);
        encode_table(&u->live, out);
        encode_table(&u->next, out);
    }
    buf_u64le(out, hash_checksum(buf_view(out)));
}

static bool decode_table(struct cursor *in, struct upload_table *out) {
    if (!cursor_varint(in, &out->size))
        return false;
    return !out->size || (cursor_copy(in, &out->id, sizeof out->id) &&
                          cursor_varint(in, &out->origins) && cursor_varint(in, &out->file_size));
}

static bool decode_text(struct cursor *in, struct str *out) {
    return cursor_sized(in, out) && utf8_is_clean(*out);
}

static bool decode_upload(struct cursor *in, struct upload *out) {
    struct str id;
    uint32_t is_under_way;
    if (!cursor_sized(in, &id) || !decode_text(in, &out->name) || !decode_text(in, &out->go_id) ||
        !decode_text(in, &out->otel_id) || !cursor_below(in, INT32_MAX, &out->type) ||
        !cursor_size(in, &out->started) || !cursor_size(in, &out->finished) ||
        !cursor_below(in, 2, &is_under_way))
        return false;
    out->id = build_id_of_bytes(id);
    out->is_under_way = is_under_way;
    return out->id.len && decode_table(in, &out->live) && decode_table(in, &out->next);
}

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "the list of uploads is damaged");
}

bool upload_list_decode(struct upload_list *list, struct status *st) {
    struct cursor in;
    uint32_t version, count;
    if (!amend_open(buf_view(&list->bytes), STR(MAGIC), &version, &in))
        return damaged(st);
    if (version != VERSION)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "the list of uploads has version %u, and this release reads %d", version,
                           VERSION);
    if (!cursor_below(&in, in.left / LEAST_UPLOAD_SIZE + 1, &count))
        return damaged(st);
    if (!vec_resize(list, count, st))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!decode_upload(&in, &list->at[i]) ||
            (i && build_id_compare(&list->at[i - 1], &list->at[i]) >= 0))
            return damaged(st);
    return true;
}

bool upload_list_get(struct bucket *bucket, struct str tenant, struct upload_list *list,
                     bool *changed, struct status *st) {
    struct upload_key key = upload_key_of_list(tenant);
    if (bucket_get_if_changed(bucket, key.text, &list->bytes, &list->version, changed, st))
        return !*changed || upload_list_decode(list, st) || status_wrap(st, "%s", key.text);
    *changed = true;
    list->version = (struct bucket_version){0};
    return st->code == STATUS_NOT_FOUND;
}

bool upload_list_put(struct bucket *bucket, struct str tenant, const struct upload_list *list,
                     struct status *st) {
    struct buf bytes = {0};
    upload_list_encode(list, &bytes);
    bool ok =
        buf_ok(&bytes, st) && bucket_put(bucket, upload_key_of_list(tenant).text, buf_view(&bytes),
                                         list->version.text[0] ? &list->version : NULL, NULL, st);
    upload_list_note_change();
    buf_release(&bytes);
    return ok;
}

uint64_t upload_list_changes(void) {
    return changes;
}

void upload_list_note_change(void) {
    changes++;
}

static size_t place_of(const struct upload_list *list, const struct build_id *id) {
    return vec_seek(list->at, list->len, sizeof *list->at, id, build_id_compare);
}

struct upload *upload_list_find(const struct upload_list *list, const struct build_id *id) {
    size_t i = place_of(list, id);
    return i < list->len && build_id_compare(&list->at[i], id) == 0 ? &list->at[i] : NULL;
}

struct upload *upload_list_add(struct upload_list *list, const struct build_id *id,
                               struct status *st) {
    if (list->len >= UPLOAD_MAX_COUNT) {
        status_set(st, STATUS_RESOURCE_EXHAUSTED,
                   "the tenant has %d uploads, which is the limit; delete some", UPLOAD_MAX_COUNT);
        return NULL;
    }
    size_t i = place_of(list, id);
    if (!vec_reserve(list, 1, st))
        return NULL;
    memmove(&list->at[i + 1], &list->at[i], (list->len++ - i) * sizeof *list->at);
    list->at[i] = (struct upload){.id = *id};
    return &list->at[i];
}

void upload_list_remove(struct upload_list *list, struct upload *upload) {
    memmove(upload, upload + 1, (size_t)(list->at + --list->len - upload) * sizeof *upload);
}

void upload_list_release(struct upload_list *list) {
    vec_release(list);
    buf_release(&list->bytes);
    *list = (struct upload_list){0};
}
