#include "source/pyroscope/read/blob.h"

#include "pkg/base/size.h"
#include "source/source.h"

enum { CHUNK = 128 << 10, LEAST_READ = 4 * CHUNK };

struct want {
    const struct blob *blob;
    uint64_t chunk;
    const char *bytes;
};

uint64_t origin_window(const struct origin *origin) {
    return size_max(prefetch_window(origin->cache), LEAST_READ);
}

static struct cache_key key_of(const struct want *want) {
    return (struct cache_key){want->blob->owner, want->chunk, want->blob->kind};
}

static size_t size_of(const struct want *want) {
    return size_min(CHUNK, want->blob->size - want->chunk * CHUNK);
}

static bool add_chunks(struct wants *wants, const struct blob *blob, struct byte_range range,
                       struct status *st) {
    uint64_t end = size_min(range.offset + range.size, blob->size);
    for (uint64_t chunk = range.offset / CHUNK; range.size && chunk * CHUNK < end; chunk++) {
        struct want want = {blob, chunk, NULL};
        const struct want *last = wants->len ? &wants->at[wants->len - 1] : NULL;
        if (last && last->blob == blob && last->chunk == chunk)
            continue;
        if (!vec_push(wants, want, st))
            return false;
        wants->bytes += size_of(&want);
    }
    return true;
}

bool wants_add(struct wants *wants, const struct region *region, struct byte_range range,
               struct status *st) {
    const struct blob *blob = region->object;
    if (!blob || !bucket_is_remote(blob->origin->bucket) ||
        !byte_range_fits(range, region->range.size))
        return true;
    range.offset += region->range.offset;
    return add_chunks(wants, blob, range, st);
}

bool wants_add_tail(struct wants *wants, const struct region *region, uint64_t size,
                    struct status *st) {
    size = size_min(size, region->range.size);
    return wants_add(wants, region, (struct byte_range){region->range.size - size, size}, st);
}

static int compare_wants(const void *left, const void *right) {
    const struct want *a = left, *b = right;
    int order = COMPARE((uintptr_t)a->blob, (uintptr_t)b->blob);
    return order ? order : COMPARE(a->chunk, b->chunk);
}

static void sort_wants(struct wants *wants) {
    size_t kept = 0;
    vec_sort(wants->at, wants->len, sizeof *wants->at, compare_wants);
    for (size_t i = 0; i < wants->len; i++)
        if (!kept || compare_wants(&wants->at[kept - 1], &wants->at[i]))
            wants->at[kept++] = wants->at[i];
    wants->len = kept;
}

/* The reads of the chunks that the cache lacks. */
struct plan {
    VEC(struct bucket_range) ranges;
    VEC(struct bucket_reading) readings;
};

static bool plan_read(struct plan *plan, const struct want *want, struct status *st) {
    struct bucket_reading next = {want->blob->key, plan->ranges.at + plan->ranges.len, 0};
    bool goes_on = plan->readings.len && plan->readings.at[plan->readings.len - 1].key == next.key;
    if (!goes_on && !vec_push(&plan->readings, next, st))
        return false;
    struct bucket_range range = {want->chunk * CHUNK, size_of(want),
                                 mem_array_raw(size_of(want), 1, st)};
    if (!range.into)
        return false;
    plan->ranges.at[plan->ranges.len++] = range;
    plan->readings.at[plan->readings.len - 1].count++;
    return true;
}

static bool make_plan(struct wants *wants, struct plan *plan, struct cache_pins *pins,
                      struct status *st) {
    if (!vec_reserve(&plan->ranges, wants->len, st) || !vec_reserve(pins, wants->len, st))
        return false;
    for (struct want *want = wants->at; want < wants->at + wants->len; want++) {
        struct cache_key key = key_of(want);
        want->bytes = cache_find(want->blob->origin->cache, &key, &pins->at[pins->len]);
        if (want->bytes)
            pins->len++;
        else if (!plan_read(plan, want, st))
            return false;
    }
    return true;
}

static bool adopt(struct wants *wants, struct plan *plan, struct cache_pins *pins,
                  struct status *st) {
    struct bucket_range *range = plan->ranges.at;
    for (struct want *want = wants->at; want < wants->at + wants->len; want++) {
        if (want->bytes)
            continue;
        struct cache_key key = key_of(want);
        struct cache_value value = {range->into, range->len, mem_free, .is_stored = true};
        (range++)->into = NULL;
        want->bytes = cache_put(want->blob->origin->cache, &key, value, &pins->at[pins->len], st);
        if (!want->bytes)
            return false;
        pins->len++;
    }
    return true;
}

static bool fail_if_gone(struct status *st) {
    if (st->code == STATUS_NOT_FOUND)
        st->code = STATUS_STALE;
    return false;
}

static bool fetch(struct wants *wants, struct cache_pins *pins, struct status *st) {
    if (!wants->len)
        return true;
    struct plan plan = {0};
    bool ok = make_plan(wants, &plan, pins, st) &&
              bucket_read_many(wants->at[0].blob->origin->bucket, plan.readings.at,
                               plan.readings.len, st) &&
              adopt(wants, &plan, pins, st);
    for (size_t i = 0; i < plan.ranges.len; i++)
        mem_free(plan.ranges.at[i].into);
    vec_release(&plan.ranges);
    vec_release(&plan.readings);
    return ok || fail_if_gone(st);
}

bool wants_fetch(struct wants *wants, struct cache_pins *pins, struct status *st) {
    sort_wants(wants);
    bool ok = fetch(wants, pins, st) || prefetch_forgives(st);
    vec_release(wants);
    return ok;
}

/* A read that was not planned takes some more with it, which most likely is read next. */
static bool read_chunks(const struct blob *blob, struct byte_range range, char *into,
                        struct status *st) {
    struct cache_key first = key_of(&(struct want){blob, range.offset / CHUNK, NULL});
    struct byte_range wider = range;
    if (!cache_has(blob->origin->cache, &first))
        wider.size = size_max(range.size, LEAST_READ);
    struct wants wants = {0};
    struct cache_pins pins = {0};
    bool ok = add_chunks(&wants, blob, wider, st) && fetch(&wants, &pins, st);
    for (size_t i = 0, done = 0; ok && i < wants.len && done < range.size; i++) {
        size_t skipped = i ? 0 : range.offset % CHUNK;
        size_t size = size_min(CHUNK - skipped, range.size - done);
        memcpy(into + done, wants.at[i].bytes + skipped, size);
        done += size;
    }
    cache_pins_release(&pins);
    vec_release(&wants);
    return ok;
}

static bool read_blob(const void *object, struct byte_range range, void *into, struct status *st) {
    const struct blob *blob = object;
    struct bucket *bucket = blob->origin->bucket;
    if (!byte_range_fits(range, blob->size))
        return fail_damaged(st, "a part of it lies past its end");
    if (bucket_is_remote(bucket) && range.size <= origin_window(blob->origin))
        return read_chunks(blob, range, into, st);
    struct bucket_range direct = {range.offset, range.size, into};
    return bucket_read(bucket, blob->key, &direct, 1, st) || fail_if_gone(st);
}

struct region blob_region(const struct blob *blob, struct byte_range range) {
    return blob->key ? (struct region){read_blob, blob, range} : (struct region){0};
}

/* Its chunks are forgotten, so that a copy that is mended is read afresh. */
bool blob_blame(const struct blob *blob, struct status *st) {
    const char *bucket = bucket_name(blob->origin->bucket);
    struct str message = str_from(st->message), name = str_from(bucket);
    if (!is_fault_of_content(st) ||
        (str_has_prefix(message, name) &&
         str_has_prefix(str_slice(message, name.len, SIZE_MAX), STR("/"))))
        return false;
    for (struct want want = {.blob = blob}; want.chunk * CHUNK < blob->size; want.chunk++) {
        struct cache_key key = key_of(&want);
        cache_forget(blob->origin->cache, &key);
    }
    return status_wrap(st, "%s/%s %s", bucket, blob->key ? blob->key : "",
                       st->code == STATUS_DATA_LOSS ? "is damaged" : "cannot be read");
}
