/* The profiles are stored first, and their totals after them, so a request that is refused leaves
 * the totals alone. If saving the totals fails, so does the request, and the store recognises its
 * retry by the IDs of the profiles. */
#include "ingest/totals/pushed.h"

#include "ingest/golang/golang.h"
#include "ingest/quirks.h"
#include "ingest/series.h"
#include "ingest/totals/sender.h"
#include "pkg/base/clock.h"
#include "tenant/quotas.h"

#define KEEP (32 * CLOCK_DAY) /* enough for a monthly push */

/* One sender of a request. */
struct entry {
    struct sender sender;
    const struct ingest_item *changed_by; /* NULL while there is nothing to save */
};

struct request {
    struct pushed *pushed;
    struct strtab names; /* a hash128 for each entry */
    VEC(struct entry) entries;
    struct ids entry_of; /* for each item, if it is cumulative */
    LIST_ENTRY(request) link;
};

struct pushed {
    struct bucket *memory; /* if it was given no bucket */
    struct shelf *shelf;
    pthread_mutex_t lock;
    pthread_cond_t has_ended;
    LIST_HEAD(, request) running; /* no two of them share a sender */
};

struct pushed *pushed_new(struct bucket *bucket, struct status *st) {
    struct pushed *pushed = mem_new(struct pushed, st);
    if (!pushed)
        return NULL;
    *pushed =
        (struct pushed){.lock = PTHREAD_MUTEX_INITIALIZER, .has_ended = PTHREAD_COND_INITIALIZER};
    if (!bucket)
        bucket = pushed->memory = bucket_open_memory(st);
    if (bucket)
        pushed->shelf = shelf_new(&(struct shelf_options){bucket, "totals/", .keep = KEEP}, st);
    if (pushed->shelf)
        return pushed;
    pushed_free(pushed);
    return NULL;
}

void pushed_free(struct pushed *pushed) {
    if (!pushed)
        return;
    shelf_free(pushed->shelf);
    bucket_close(pushed->memory);
    mem_free(pushed);
}

bool pushed_is_go_heap(const struct profile *profile, struct str spy) {
    return totals_are_evident(profile) && golang_detect(profile, spy);
}

/* Alloy sets LABEL_DELTA to say that it has subtracted. Of the SDKs, only Go's sends differences
 * that could be mistaken for totals, and it is known by its session label. */
void pushed_classify(struct ingest_item *item) {
    struct str delta = labels_get(item->labels, STR(LABEL_DELTA));
    if (str_is(delta, "false") || !totals_are_in(item->profile))
        return;
    item->recorded = item->profile->time;
    if (str_has_prefix(delta, STR(PUSHED_RECORDED)))
        (void)str_to_i64(str_slice(delta, strlen(PUSHED_RECORDED), delta.len), &item->recorded);
    bool is_from_sdk =
        labels_get(item->labels, STR(LABEL_SESSION)).len ||
        str_has_prefix(labels_get(item->labels, STR(LABEL_NAME)), STR("godeltaprof_"));
    struct str spy = labels_get(item->labels, STR(LABEL_SPY));
    item->is_cumulative = str_is(delta, "true") ||
                          (!is_from_sdk && (delta.len || pushed_is_go_heap(item->profile, spy)));
}

static bool list_senders(struct request *request, struct str tenant,
                         const struct ingest_item *items, size_t count, struct status *st) {
    if (!vec_resize(&request->entry_of, count, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct hash128 name;
        uint32_t *id = &request->entry_of.at[i];
        if (!items[i].is_cumulative)
            continue;
        if (!sender_name(tenant, items[i].labels, &name, st) ||
            !strtab_intern(&request->names, str_bytes(&name, sizeof name), id, st) ||
            !vec_resize(&request->entries, request->names.len, st))
            return false;
        request->entries.at[*id].sender.place = shelf_place(request->pushed->shelf, name);
    }
    return true;
}

/* With the lock held. */
static bool must_wait(const struct request *request) {
    const struct request *other;
    uint32_t id;
    LIST_FOREACH(other, &request->pushed->running, link) {
        for (size_t i = 0; i < request->names.len; i++)
            if (strtab_find(&other->names, request->names.at[i], &id))
                return true;
    }
    return false;
}

static void lock_senders(struct request *request) {
    struct pushed *pushed = request->pushed;
    pool_wait_begin();
    pthread_mutex_lock(&pushed->lock);
    while (must_wait(request))
        pthread_cond_wait(&pushed->has_ended, &pushed->lock);
    LIST_INSERT_HEAD(&pushed->running, request, link);
    pthread_mutex_unlock(&pushed->lock);
    pool_wait_end();
}

static void unlock_senders(struct request *request) {
    struct pushed *pushed = request->pushed;
    pthread_mutex_lock(&pushed->lock);
    LIST_REMOVE(request, link);
    pthread_cond_broadcast(&pushed->has_ended);
    pthread_mutex_unlock(&pushed->lock);
}

/* Tells one process from the next: Linux maps the vDSO at a random address in each, and Go lists
 * that mapping even if no stack is in it. */
static uint64_t vdso_of(const struct profile *profile) {
    for (size_t i = 0; i < profile->mappings.len; i++)
        if (str_is(profile_str(profile, profile->mappings.at[i].file), "[vdso]"))
            return profile->mappings.at[i].start;
    return 0;
}

/* One process gets two readings in a history only if a stack's value has fallen. A total never
 * falls, so such a process sends differences. */
static bool sends_differences(const struct history *history, uint64_t mark) {
    size_t count = 0;
    for (size_t i = 0; mark && i < history->len; i++)
        count += history->at[i].mark == mark;
    return count > 1;
}

/* If a later profile has been counted already, the cumulative types are left out. They are not
 * stored as zero, since the item may be a retry, which must not replace its first try. */
static bool subtract(struct entry *entry, const struct ingest_item *item, struct status *st) {
    struct history *history = &entry->sender.history;
    struct reading now = {.time = item->recorded > 0 ? item->recorded : clock_unix(),
                          .mark = vdso_of(item->profile)};
    if (sends_differences(history, now.mark))
        return true;
    bool ok = totals_of(item->profile, &now.totals, st);
    if (ok && history_has_later(history, &now)) {
        totals_remove(item->profile);
    } else if (ok) {
        const struct reading *earlier = history_find_earlier(history, &now);
        ok = !earlier || totals_subtract(item->profile, &earlier->totals, st);
        history_add(history, &now, earlier);
        entry->changed_by = item;
    }
    vec_release(&now.totals);
    return ok;
}

static bool subtract_all(struct request *request, const struct ingest_item *items, size_t count,
                         struct status *st) {
    struct entry *entries = request->entries.at;
    for (size_t i = 0; i < request->entries.len; i++)
        if (!sender_load(request->pushed->shelf, &entries[i].sender, st))
            return false;
    for (size_t i = 0; i < count; i++)
        if (items[i].is_cumulative && !subtract(&entries[request->entry_of.at[i]], &items[i], st))
            return false;
    return true;
}

/* The totals are saved with the labels that the profiles are stored under: `admin delete` finds
 * them by those, and a label that a rule drops may be a secret. */
static bool save_sender(const struct ingester *ingester, struct str tenant, struct entry *entry,
                        struct status *st) {
    const struct ingest_item *item = entry->changed_by;
    struct limits *limits = ingester->quotas ? quotas_limits(ingester->quotas) : NULL;
    const struct label_rules *rules = limits ? &limits_of(limits, tenant)->rules : NULL;
    struct arena arena = {0};
    struct labels labels;
    bool ok =
        series_stored_labels(ingester, rules, item->profile, item->labels, &arena, &labels, st) &&
        sender_save(ingester->pushed->shelf, &entry->sender, tenant, labels, st);
    arena_release(&arena);
    limits_release(limits);
    return ok;
}

static bool save_all(const struct ingester *ingester, struct request *request, struct str tenant,
                     const struct ingest_item *items, size_t count, struct status *st) {
    struct entry *entries = request->entries.at;
    for (size_t i = 0; i < count; i++)
        if (items[i].is_cumulative)
            sender_note_time(&entries[request->entry_of.at[i]].sender, items[i].profile->time);
    for (struct entry *entry = entries; entry < entries + request->entries.len; entry++)
        if (entry->changed_by && !save_sender(ingester, tenant, entry, st))
            return false;
    return true;
}

static bool refuse(const struct ingester *ingester, struct str tenant,
                   const struct ingest_item *item, struct status *st) {
    return ingest_refuse(ingester, tenant, labels_get(item->labels, STR(LABEL_SERVICE)),
                         INGEST_MALFORMED, st);
}

bool pushed_write(const struct ingester *ingester, struct str tenant, struct ingest_item *items,
                  size_t count, struct ingest_report *report, struct status *st) {
    const struct ingest_item *first = items;
    while (first < items + count && !first->is_cumulative)
        first++;
    if (first == items + count || !ingester->pushed)
        return ingest_write(ingester, tenant, items, count, report, st);

    struct request request = {.pushed = ingester->pushed};
    bool ok =
        list_senders(&request, tenant, items, count, st) || refuse(ingester, tenant, first, st);
    if (ok) {
        lock_senders(&request);
        ok = (subtract_all(&request, items, count, st) || refuse(ingester, tenant, first, st)) &&
             ingest_write(ingester, tenant, items, count, report, st) &&
             (save_all(ingester, &request, tenant, items, count, st) ||
              refuse(ingester, tenant, first, st));
        unlock_senders(&request);
    }
    for (size_t i = 0; i < request.entries.len; i++)
        history_release(&request.entries.at[i].sender.history);
    vec_release(&request.entries);
    vec_release(&request.entry_of);
    strtab_release(&request.names);
    shelf_tidy(ingester->pushed->shelf);
    return ok;
}

bool pushed_forget(struct bucket *bucket, const struct selection *selection, struct status *st) {
    struct pushed *pushed = pushed_new(bucket, st);
    bool ok = pushed && senders_forget(pushed->shelf, selection, st);
    pushed_free(pushed);
    return ok;
}
