#include "symdb/native/upload/lists.h"

#include "pkg/base/cancel.h"
#include "pkg/base/intern.h"
#include "pkg/sys/pool.h"

#define FRESH_FOR (500 * CLOCK_MILLISECOND)

struct known {
    struct upload_list list;
    int64_t fetched; /* when the last fetch that counts began; 0 if there was none */
    uint64_t changes;
    bool is_fetching;
};

struct upload_lists {
    struct bucket *bucket;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t fetched;
    struct strtab tenants;
    VEC(struct known) known; /* of each */
};

struct upload_lists *upload_lists_new(struct bucket *bucket, struct status *st) {
    struct upload_lists *lists = mem_new(struct upload_lists, st);
    if (lists)
        *lists = (struct upload_lists){bucket, PTHREAD_MUTEX_INITIALIZER,
                                       .fetched = PTHREAD_COND_INITIALIZER};
    return lists;
}

void upload_lists_free(struct upload_lists *lists) {
    if (!lists)
        return;
    for (size_t i = 0; i < lists->known.len; i++)
        upload_list_release(&lists->known.at[i].list);
    vec_release(&lists->known);
    strtab_release(&lists->tenants);
    mem_free(lists);
}

/* It gives the lock up meanwhile. */
static bool fetch(struct upload_lists *lists, uint32_t tenant, bool latest, struct status *st) {
    struct upload_list list = {.version = lists->known.at[tenant].list.version};
    struct str name = lists->tenants.at[tenant];
    uint64_t changes = upload_list_changes();
    int64_t began = clock_steady();
    bool changed = false;
    lists->known.at[tenant].is_fetching = true;
    pthread_mutex_unlock(&lists->lock);
    bool ok = upload_list_get(lists->bucket, name, &list, &changed, st);
    pthread_mutex_lock(&lists->lock);

    struct known *known = &lists->known.at[tenant];
    bool makes_do = !ok && !latest && known->fetched && st->code == STATUS_UNAVAILABLE;
    if (ok && changed) {
        struct upload_list old = known->list;
        known->list = list;
        list = old;
    }
    if (ok || makes_do) {
        known->fetched = ok ? began : clock_steady();
        known->changes = changes;
    }
    known->is_fetching = false;
    pthread_cond_broadcast(&lists->fetched);
    upload_list_release(&list);
    return ok || makes_do;
}

static bool bring_up_to_date(struct upload_lists *lists, uint32_t tenant, bool latest,
                             struct status *st) {
    uint64_t changes = upload_list_changes();
    int64_t since = bucket_is_shared(lists->bucket) ? clock_steady() - (latest ? 0 : FRESH_FOR) : 0;
    for (;;) {
        const struct known *known = &lists->known.at[tenant];
        if (known->fetched && known->fetched >= since && known->changes >= changes)
            return true;
        if (!known->is_fetching)
            return fetch(lists, tenant, latest, st);
        pool_wait_begin();
        bool ok = cancel_wait(&lists->fetched, &lists->lock, st);
        pool_wait_end();
        if (!ok)
            return false;
    }
}

bool upload_lists_find(struct upload_lists *lists, struct str tenant, const struct build_id *id,
                       bool latest, struct upload *out, struct status *st) {
    uint32_t number;
    pthread_mutex_lock(&lists->lock);
    bool ok = strtab_intern(&lists->tenants, tenant, &number, st) &&
              vec_resize(&lists->known, lists->tenants.len, st) &&
              bring_up_to_date(lists, number, latest, st);
    const struct upload *found = ok ? upload_list_find(&lists->known.at[number].list, id) : NULL;
    *out = found ? *found : (struct upload){0};
    pthread_mutex_unlock(&lists->lock);
    out->name = out->go_id = out->otel_id = STR("");
    return ok;
}
