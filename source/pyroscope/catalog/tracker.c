/* If something of a listing is gone by the time that it is read, its successor may not be in that
 * listing. The rest is loaded, and the bucket is listed again. */
#include "source/pyroscope/catalog/tracker.h"

#include "pkg/base/cancel.h"
#include "pkg/base/size.h"
#include "pkg/sys/log.h"
#include "source/pyroscope/catalog/judge.h"
#include "source/pyroscope/catalog/overlooked.h"

enum { MOST_LISTINGS = 16, LOADED_AT_ONCE = 256 };

/* A block of v1 gets its meta.json last. */
static bool counts(const struct object_entry *entry) {
    return !entry->is_v1 || entry->files[PART_META];
}

/* A dataset is judged again if the object that had its rows is gone. Most likely that object's
 * successor has them now. */
static void reopen_cases(struct tracker *t, bool with_doubts) {
    for (size_t i = 0; i < t->objects.len; i++) {
        struct object *object = t->objects.at[i];
        for (size_t j = 0; j < object->datasets.len; j++) {
            struct dataset *dataset = &object->datasets.at[j];
            if (dataset->killer ? !dataset->killer->is_gone : !(with_doubts && dataset->doubt))
                continue;
            dataset->killer = NULL;
            dataset->is_judged = object->is_judged = false;
            t->has_changed = true;
        }
    }
}

struct unread {
    const struct object_entry *entry;
    bool is_retry;
};

struct unreads {
    VEC_OF(struct unread);
};

/* Keeps the objects that are still listed, but for those that a whole listing looks at again. */
static bool sort_out(struct tracker *t, bool whole, struct objects *kept, struct unreads *unreads,
                     struct status *st) {
    for (size_t i = 0; i < t->watch.keys.entries.len; i++) {
        const struct object_entry *entry = &t->watch.keys.entries.at[i];
        if (!counts(entry))
            continue;
        struct hash128 id = object_entry_id(entry);
        struct object *known = objects_find(&t->objects, &id);
        bool keeps = known && !(whole && (known->fault || known->is_unfinished));
        if (!(keeps ? objects_add(kept, known, st)
                    : vec_push(unreads, ((struct unread){entry, known != NULL}), st)))
            return false;
    }
    return true;
}

static bool drop_unlisted(struct tracker *t, bool whole, struct unreads *unreads,
                          struct status *st) {
    struct objects before = t->objects, kept = {0};
    if (!sort_out(t, whole, &kept, unreads, st)) {
        objects_release(&kept);
        return false;
    }
    struct discards gone = {0};
    size_t retries = 0;
    for (size_t i = 0; i < unreads->len; i++)
        retries += unreads->at[i].is_retry;
    for (size_t i = 0; kept.len < before.len && i < before.len; i++)
        if ((before.at[i]->is_gone = !objects_find(&kept, &before.at[i]->id)))
            discards_add(&gone, before.at[i]);
    t->objects = kept;
    t->generation += kept.len + retries < before.len || retries < unreads->len;
    t->has_changed |= kept.len < before.len || unreads->len;
    if (whole || kept.len < before.len)
        reopen_cases(t, whole);
    discards_forget(&gone, t->origin->cache);
    objects_release(&before);
    return true;
}

static void tell_of(struct tracker *t, const struct object *object) {
    static struct log_limit limit;
    /* The listing may have passed a file of a block before that came. */
    t->may_lack_files |= object->fault && object->is_v1;
    if (object->fault && log_allowed(&limit))
        log_warn("an object of Pyroscope's cannot be read",
                 LOG_TEXT("error", object->fault->message));
    if (object->is_unfinished && log_allowed(&limit))
        log_warn("passing over an object that Pyroscope has not finished writing",
                 LOG_TEXT("object", object->name));
}

static bool load_batch(struct tracker *t, const struct unread *unreads, size_t count,
                       struct status *st) {
    struct object *objects[LOADED_AT_ONCE] = {0};
    struct wants wants = {0};
    struct cache_pins pins = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = (objects[i] = object_new(t->origin, unreads[i].entry, st)) &&
             object_want(objects[i], &wants, st);
    ok = ok && wants_fetch(&wants, &pins, st);
    for (size_t i = 0; ok && i < count; i++) {
        ok = cancel_check_current(st) && object_load(objects[i], st) &&
             objects_add(&t->objects, objects[i], st);
        if (ok && !unreads[i].is_retry)
            tell_of(t, objects[i]);
    }
    for (size_t i = 0; i < count; i++)
        object_release(objects[i]);
    cache_pins_release(&pins);
    vec_release(&wants);
    return ok;
}

/* One that is gone fails its whole batch, which is then tried in halves. */
static bool load_all(struct tracker *t, const struct unread *unreads, size_t count,
                     struct status *st) {
    for (size_t first = 0, size = count; first < count;) {
        size_t before = t->objects.len;
        size = size_min(size, count - first);
        bool loaded = load_batch(t, unreads + first, size, st);
        if (!loaded && st->code != STATUS_STALE)
            return false;
        t->is_behind |= !loaded;
        first += t->objects.len - before + (!loaded && size == 1);
        size = loaded ? 2 * size : (size + 1) / 2;
    }
    return true;
}

/* Blocks come first, so that segments are judged once, while their bytes are at hand. */
static int compare_unreads(const void *a, const void *b) {
    return str_compare(((const struct unread *)a)->entry->name,
                       ((const struct unread *)b)->entry->name);
}

static size_t batch_size(const struct tracker *t, size_t left) {
    enum { BYTES_PER_OBJECT = 256 << 10 };
    return size_min(size_min(left, LOADED_AT_ONCE), origin_window(t->origin) / BYTES_PER_OBJECT);
}

static bool load_and_judge(struct tracker *t, bool whole, struct status *st) {
    struct unreads unreads = {0};
    bool ok = drop_unlisted(t, whole, &unreads, st);
    vec_sort(unreads.at, unreads.len, sizeof *unreads.at, compare_unreads);
    for (size_t first = 0, count; ok && first < unreads.len; first += count) {
        count = batch_size(t, unreads.len - first);
        ok = load_all(t, unreads.at + first, count, st);
        if (ok && first + count < unreads.len && !unreads.at[first].entry->tenant.len)
            ok = judge_datasets(&t->objects, st);
    }
    vec_release(&unreads);
    if (ok && judge_datasets(&t->objects, st))
        return true;
    t->is_behind |= st->code == STATUS_STALE;
    return st->code == STATUS_STALE;
}

bool tracker_update(struct tracker *t, bool whole, struct status *st) {
    for (int listings = 0; listings < MOST_LISTINGS; listings++) {
        whole |= t->is_behind;
        if (!watch_update(&t->watch, &whole, st) ||
            !overlooked_restore(&t->watch.keys, &t->objects, t->watch.pool, st))
            return false;
        t->is_behind = false;
        if (!load_and_judge(t, whole, st))
            return false;
        t->is_behind |= t->may_lack_files && !listings;
        t->may_lack_files = false;
        if (!t->is_behind)
            return true;
    }
    return status_fail(st, STATUS_UNAVAILABLE, "%s changes faster than it can be listed",
                       bucket_name(t->origin->bucket));
}

void tracker_release(struct tracker *t) {
    objects_release(&t->objects);
    watch_release(&t->watch);
}
