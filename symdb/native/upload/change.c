/* A conditional write may take effect although its reply is lost, and is then tried again. So each
 * edit checks whether the list already has its own work. */
#include "symdb/native/upload/change.h"

#include "pkg/base/clock.h"
#include "pkg/bucket/amend.h"

#define STALE_AFTER (7 * CLOCK_MINUTE)
#define FORGOTTEN_AFTER CLOCK_DAY

struct change {
    struct bucket *bucket;
    struct str tenant;
    const struct build_id *id;
    /* `listed` is the ID's, or NULL. It clears `writes` if it has left the list as it was. */
    bool (*edit)(struct change *change, struct upload *listed, struct status *st);

    struct upload_list list;
    bool writes;
    struct upload_table table;
    struct upload_table unlisted[2]; /* to be deleted afterwards */

    const struct upload *offer;
    bool has_lines;
    enum upload_verdict verdict;
    int64_t now;
};

static void forget_abandoned(struct upload_list *list, int64_t now) {
    size_t kept = 0;
    for (size_t i = 0; i < list->len; i++)
        if (list->at[i].live.size || now - list->at[i].started < FORGOTTEN_AFTER)
            list->at[kept++] = list->at[i];
    list->len = kept;
}

static bool try_change(void *arg, bool *has_lost, struct status *st) {
    struct change *c = arg;
    bool changed;
    upload_list_release(&c->list);
    c->writes = true;
    if (!upload_list_get(c->bucket, c->tenant, &c->list, &changed, st))
        return false;
    forget_abandoned(&c->list, c->now);
    if (!c->edit(c, upload_list_find(&c->list, c->id), st))
        return false;
    if (!c->writes || upload_list_put(c->bucket, c->tenant, &c->list, st))
        return true;
    *has_lost = st->code == STATUS_FAILED_PRECONDITION;
    return false;
}

static bool delete_table(const struct change *c, const struct upload_table *table,
                         struct status *st) {
    return !table->size ||
           bucket_delete(c->bucket, upload_key_of_table(c->tenant, &table->id).text, st);
}

static bool make_change(struct change *c, struct status *st) {
    c->now = clock_unix();
    bool ok = amend_object(upload_key_of_list(c->tenant).text, try_change, c, st);
    upload_list_release(&c->list);
    return ok && delete_table(c, &c->unlisted[0], st) && delete_table(c, &c->unlisted[1], st);
}

enum upload_verdict upload_judge(const struct upload *listed, bool has_lines) {
    if (!listed)
        return UPLOAD_WANTED;
    if (listed->live.size && (!has_lines || table_has_lines(listed->live.origins)))
        return UPLOAD_PRESENT;
    bool is_fresh = clock_unix() - listed->started < STALE_AFTER;
    return listed->is_under_way && is_fresh ? UPLOAD_UNDER_WAY : UPLOAD_WANTED;
}

static bool begin(struct change *c, struct upload *listed, struct status *st) {
    bool is_ours = listed && listed->started == c->now;
    c->verdict = is_ours ? UPLOAD_WANTED : upload_judge(listed, c->has_lines);
    c->writes = !is_ours && c->verdict == UPLOAD_WANTED;
    if (!c->writes)
        return true;
    if (!listed && !(listed = upload_list_add(&c->list, c->id, st)))
        return false;
    listed->name = c->offer->name;
    listed->go_id = c->offer->go_id;
    listed->otel_id = c->offer->otel_id;
    listed->type = c->offer->type;
    listed->started = c->now;
    listed->is_under_way = true;
    return true;
}

bool upload_begin(struct bucket *bucket, struct str tenant, const struct upload *offer,
                  bool has_lines, enum upload_verdict *verdict, struct status *st) {
    struct change c = {bucket, tenant, &offer->id, begin, .offer = offer, .has_lines = has_lines};
    bool ok = make_change(&c, st);
    *verdict = c.verdict;
    return ok;
}

bool upload_check_awaited(const struct upload *listed, struct status *st) {
    return (listed && listed->is_under_way) ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "no upload of that build ID is under way; call ShouldInitiateUpload first");
}

static bool is_same(const struct upload_table *a, const struct upload_table *b) {
    return a->size && b->size && hash128_equal(&a->id, &b->id);
}

static bool store(struct change *c, struct upload *listed, struct status *st) {
    if (listed && (is_same(&listed->next, &c->table) || is_same(&listed->live, &c->table))) {
        c->writes = false;
        return true;
    }
    if (!upload_check_awaited(listed, st))
        return false;
    c->unlisted[0] = listed->next;
    listed->next = c->table;
    return true;
}

bool upload_store(struct bucket *bucket, struct str tenant, const struct indexed *indexed,
                  uint64_t file_size, struct status *st) {
    struct change c = {bucket, tenant, &indexed->footer.id, store,
                       .table = {.size = indexed->table.len,
                                 .origins = indexed->footer.origins,
                                 .file_size = file_size}};
    hash_random(&c.table.id, sizeof c.table.id);
    struct bucket_upload *object =
        bucket_upload_new(bucket, upload_key_of_table(tenant, &c.table.id).text, st);
    bool ok = object && bucket_upload_write(object, indexed->table, st) &&
              bucket_upload_finish(object, st);
    bucket_upload_free(object);
    if (ok && make_change(&c, st))
        return true;
    if (ok && st->code == STATUS_FAILED_PRECONDITION) /* it is certain not to be listed */
        (void)delete_table(&c, &c.table, &(struct status){0});
    return false;
}

static bool abandon(struct change *c, struct upload *listed, struct status *st) {
    (void)st;
    c->writes = listed && listed->is_under_way && !listed->next.size;
    if (c->writes && listed->live.size)
        listed->is_under_way = false;
    else if (c->writes)
        upload_list_remove(&c->list, listed);
    return true;
}

bool upload_abandon(struct bucket *bucket, struct str tenant, const struct build_id *id,
                    struct status *st) {
    return make_change(&(struct change){bucket, tenant, id, .edit = abandon}, st);
}

static bool finish(struct change *c, struct upload *listed, struct status *st) {
    if (!listed)
        return status_fail(st, STATUS_NOT_FOUND, "no upload has that build ID");
    c->writes = !is_same(&listed->live, &c->table);
    if (!c->writes)
        return true;
    if (!listed->next.size)
        return status_fail(st, STATUS_FAILED_PRECONDITION, "%s",
                           listed->is_under_way ? "its file has not been sent"
                                                : "that upload is finished already");
    c->unlisted[0] = listed->live;
    listed->live = c->table = listed->next;
    listed->next = (struct upload_table){0};
    listed->is_under_way = false;
    listed->finished = c->now;
    return true;
}

bool upload_finish(struct bucket *bucket, struct str tenant, const struct build_id *id,
                   struct status *st) {
    return make_change(&(struct change){bucket, tenant, id, .edit = finish}, st);
}

static bool unlist(struct change *c, struct upload *listed, struct status *st) {
    (void)st;
    c->writes = listed != NULL;
    if (!listed)
        return true;
    c->unlisted[0] = listed->live;
    c->unlisted[1] = listed->next;
    upload_list_remove(&c->list, listed);
    return true;
}

bool upload_delete(struct bucket *bucket, struct str tenant, const struct build_id *id,
                   struct status *st) {
    return make_change(&(struct change){bucket, tenant, id, .edit = unlist}, st);
}
