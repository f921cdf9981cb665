#include "symdb/native/upload/upkeep.h"

#include <stdio.h>

#include "pkg/base/arena.h"
#include "symdb/native/upload/change.h"

struct object {
    struct str tenant;
    struct hash128 table; /* zeros for the list, which therefore sorts first */
    int64_t modified;
};

struct survey {
    VEC_OF(struct object);
    struct arena arena;
};

/* One tenant's objects, and its list as it was after they were seen. */
struct holding {
    struct bucket *bucket;
    struct str tenant;
    const struct object *tables;
    size_t count;
    struct upload_list list;
    struct status fault; /* why the list cannot be used, if it cannot */
};

typedef bool holding_visitor(struct holding *holding, void *arg, struct status *st);

static bool is_list(const struct object *object) {
    return hash128_equal(&object->table, &(struct hash128){0});
}

static bool note_object(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct survey *survey = arg;
    struct object object = {.modified = entry->modified};
    return !upload_key_read(entry->key, &object.tenant, &object.table) ||
           (arena_str(&survey->arena, object.tenant, &object.tenant, st) &&
            vec_push(survey, object, st));
}

static int compare_ids(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct hash128));
}

static int compare_objects(const void *left, const void *right) {
    const struct object *a = left, *b = right;
    int order = str_compare(a->tenant, b->tenant);
    return order ? order : compare_ids(&a->table, &b->table);
}

static bool get_list(struct holding *h, struct status *st) {
    bool changed;
    if (!upload_list_get(h->bucket, h->tenant, &h->list, &changed, st)) {
        h->fault = *st;
        h->list.len = 0;
        return st->code == STATUS_DATA_LOSS || st->code == STATUS_FAILED_PRECONDITION;
    }
    if (h->count && !h->list.version.text[0])
        status_set(&h->fault, STATUS_DATA_LOSS, "%s: the list of uploads is missing",
                   upload_key_of_list(h->tenant).text);
    return true;
}

static bool each_holding(struct bucket *bucket, const char *folder, holding_visitor *visit,
                         void *arg, struct status *st) {
    struct survey survey = {0};
    bool ok = bucket_list(bucket, folder, note_object, &survey, st);
    vec_sort(survey.at, survey.len, sizeof *survey.at, compare_objects);
    for (size_t first = 0, end = 0; ok && first < survey.len; first = end) {
        struct str tenant = survey.at[first].tenant;
        while (end < survey.len && str_equal(survey.at[end].tenant, tenant))
            end++;
        first += is_list(&survey.at[first]);
        struct holding h = {bucket, tenant, survey.at + first, .count = end - first};
        ok = get_list(&h, st) && visit(&h, arg, st);
        upload_list_release(&h.list);
    }
    vec_release(&survey);
    arena_release(&survey.arena);
    return ok;
}

static bool delete_table(const struct holding *h, size_t i, struct status *st) {
    return bucket_delete(h->bucket, upload_key_of_table(h->tenant, &h->tables[i].table).text, st);
}

static bool sweep_holding(struct holding *h, void *young, struct status *st) {
    if (h->fault.code)
        return true;
    VEC(struct hash128) listed = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < h->list.len; i++)
        ok = vec_push(&listed, h->list.at[i].live.id, st) &&
             vec_push(&listed, h->list.at[i].next.id, st);
    vec_sort(listed.at, listed.len, sizeof *listed.at, compare_ids);
    for (size_t i = 0; ok && i < h->count; i++) {
        const struct hash128 *id = &h->tables[i].table;
        size_t at = vec_seek(listed.at, listed.len, sizeof *listed.at, id, compare_ids);
        bool is_listed = at < listed.len && hash128_equal(&listed.at[at], id);
        ok = is_listed || h->tables[i].modified >= *(int64_t *)young || delete_table(h, i, st);
    }
    vec_release(&listed);
    return ok;
}

bool upkeep_sweep(struct bucket *bucket, int64_t young, struct status *st) {
    int64_t latest = clock_unix() - CLOCK_HOUR;
    young = young < latest ? young : latest;
    return each_holding(bucket, UPLOAD_FOLDER, sweep_holding, &young, st);
}

/* Sets `fault` if the table is damaged or gone, and else fills in what it says of itself. */
static bool read_table(const struct holding *h, const struct hash128 *table, struct upload *out,
                       struct status *fault, struct status *st) {
    struct upload_key key = upload_key_of_table(h->tenant, table);
    struct buf bytes = {0};
    struct table_footer footer = {0};
    bool is_sound = bucket_get(h->bucket, key.text, &bytes, NULL, st) &&
                    (table_check(&footer, buf_view(&bytes), st) || status_wrap(st, "%s", key.text));
    *out = (struct upload){footer.id, .type = 1, .live = {*table, bytes.len, footer.origins, 0}};
    *fault = is_sound ? (struct status){0} : *st;
    table_footer_release(&footer);
    buf_release(&bytes);
    return is_sound || st->code == STATUS_DATA_LOSS || st->code == STATUS_NOT_FOUND;
}

static bool relist(struct holding *h, const struct object *object, struct status *st) {
    struct upload found;
    struct status fault;
    if (!read_table(h, &object->table, &found, &fault, st))
        return false;
    if (fault.code || !found.id.len)
        return true;
    struct upload *listed = upload_list_find(&h->list, &found.id);
    if (!listed && !(listed = upload_list_add(&h->list, &found.id, st)))
        return false;
    found.started = found.finished = object->modified;
    if (found.finished >= listed->finished)
        *listed = found;
    return true;
}

static bool rebuild_holding(struct holding *h, void *arg, struct status *st) {
    struct upkeep_check *check = arg;
    if (h->fault.code != STATUS_DATA_LOSS)
        return true;
    for (size_t i = 0; i < h->count; i++)
        if (!cancel_check(check->cancel, st) || !relist(h, &h->tables[i], st))
            return false;
    if (!upload_list_put(h->bucket, h->tenant, &h->list, st))
        return false;
    char text[sizeof h->fault.message + 64];
    (void)snprintf(text, sizeof text, "%s; it was made again, with %zu of them", h->fault.message,
                   h->list.len);
    check->found(check->arg, text);
    check->damaged++;
    check->objects += h->list.len;
    return true;
}

bool upkeep_rebuild(struct bucket *bucket, struct upkeep_check *check, struct status *st) {
    return each_holding(bucket, UPLOAD_FOLDER, rebuild_holding, check, st);
}

/* One that has been deleted or replaced meanwhile is not damaged. */
static bool is_still_live(const struct holding *h, const struct upload *upload, bool *is_live,
                          struct status *st) {
    struct upload_list list = {0};
    bool changed, ok = upload_list_get(h->bucket, h->tenant, &list, &changed, st);
    const struct upload *now = ok ? upload_list_find(&list, &upload->id) : NULL;
    *is_live = now && hash128_equal(&now->live.id, &upload->live.id);
    upload_list_release(&list);
    return ok;
}

static bool verify_upload(const struct holding *h, const struct upload *upload,
                          struct upkeep_check *check, struct status *st) {
    struct upload found;
    struct status fault;
    bool is_live;
    check->objects++;
    if (!read_table(h, &upload->live.id, &found, &fault, st))
        return false;
    if (!fault.code && found.live.size == upload->live.size &&
        build_id_compare(&found.id, &upload->id) == 0)
        return true;
    if (!fault.code)
        status_set(&fault, STATUS_DATA_LOSS, "%s is another file's table",
                   upload_key_of_table(h->tenant, &upload->live.id).text);
    if (!is_still_live(h, upload, &is_live, st))
        return false;
    if (!is_live)
        return true;
    status_prefix(&fault, "the upload of %s", build_id_format(&upload->id).text);
    check->found(check->arg, fault.message);
    check->damaged++;
    return !check->drop_damaged || upload_delete(h->bucket, h->tenant, &upload->id, st);
}

static bool verify_holding(struct holding *h, void *arg, struct status *st) {
    struct upkeep_check *check = arg;
    if (h->fault.code == STATUS_FAILED_PRECONDITION) {
        *st = h->fault;
        return false;
    }
    if (h->fault.code && check->drop_damaged)
        return rebuild_holding(h, check, st);
    if (h->fault.code) {
        check->found(check->arg, h->fault.message);
        check->damaged++;
    }
    for (size_t i = 0; i < h->list.len; i++)
        if (!cancel_check(check->cancel, st) ||
            (h->list.at[i].live.size && !verify_upload(h, &h->list.at[i], check, st)))
            return false;
    return true;
}

bool upkeep_verify(struct bucket *bucket, struct upkeep_check *check, struct status *st) {
    return each_holding(bucket, UPLOAD_FOLDER, verify_holding, check, st);
}

struct deletion {
    bool dry_run;
    size_t tables;
};

/* The list is emptied first and deleted last. So nothing lists a table that is gone, and no table
 * is left for a rebuild to bring back. */
static bool delete_holding(struct holding *h, void *arg, struct status *st) {
    struct deletion *deletion = arg;
    deletion->tables = h->count;
    if (deletion->dry_run)
        return true;
    h->list.len = 0;
    if (!upload_list_put(h->bucket, h->tenant, &h->list, st))
        return false;
    for (size_t i = 0; i < h->count; i++)
        if (!delete_table(h, i, st))
            return false;
    bool ok = bucket_delete(h->bucket, upload_key_of_list(h->tenant).text, st);
    upload_list_note_change();
    return ok;
}

bool upkeep_delete_tenant(struct bucket *bucket, struct str tenant, bool dry_run, size_t *tables,
                          struct status *st) {
    struct deletion deletion = {.dry_run = dry_run};
    bool ok =
        each_holding(bucket, upload_key_of_folder(tenant).text, delete_holding, &deletion, st);
    *tables = deletion.tables;
    return ok;
}
