#include "store/object/fetch.h"

#include "pkg/base/intern.h"
#include "pkg/sys/metrics.h"
#include "store/encoding/bitpack.h"
#include "store/encoding/keys.h"

METRIC(block_bytes, METRIC_COUNTER, "fornax_store_block_read_bytes_total",
       "Bytes read from blocks.", NULL);
METRIC(log_bytes, METRIC_COUNTER, "fornax_store_log_read_bytes_total",
       "Bytes of samples and symbols read from the logs of other processes.", NULL);

static struct key object_of(const struct piece *piece) {
    return piece->group ? key_of_log_group(&piece->id, piece->group) : key_of_block(&piece->id);
}

/* Kinds that no decoded thing has: those of the store are lower, and the engine's are higher. */
enum { CACHED_PIECE = 254, CACHED_HOLDER };

/* The size is part of the key, so that a piece is never taken for a longer one. */
static struct cache_key key_of(const struct piece *piece) {
    struct extent run = piece_run(piece);
    return (struct cache_key){
        piece->id, (uint64_t)piece->group << 32 | (uint64_t)run.offset,
        numtab_pair((uint32_t)run.size, piece->holder.size ? CACHED_HOLDER : CACHED_PIECE)};
}

struct piece piece_within(const struct hash128 *id, struct extent extent, struct extent holder) {
    struct piece piece = {.id = *id, .extent = extent};
    if (extent_is_within(&extent, holder.offset, holder.size))
        piece.holder = holder;
    return piece;
}

uint64_t piece_hash(const struct piece *piece) {
    struct cache_key key = key_of(piece);
    return hash_bytes(&key, sizeof key);
}

bool fetch_blame(struct fetcher fetcher, const struct piece *piece, struct status *st) {
    if (st->code == STATUS_DATA_LOSS || st->code == STATUS_FAILED_PRECONDITION)
        status_prefix(st, "%s/%s%s", bucket_name(fetcher.bucket), object_of(piece).text,
                      st->code == STATUS_DATA_LOSS ? " is damaged" : "");
    return false;
}

static bool check(struct fetcher fetcher, const struct piece *piece, const char *bytes,
                  struct status *st) {
    if (piece->unchecked ||
        hash_checksum(str_bytes(bytes, (size_t)piece->extent.size)) == piece->extent.checksum)
        return true;
    status_set(st, STATUS_DATA_LOSS, "a checksum does not match at byte %lld",
               (long long)piece->extent.offset);
    return fetch_blame(fetcher, piece, st);
}

void fetch_forget(struct fetcher fetcher, const struct piece *piece) {
    struct cache_key key = key_of(piece);
    cache_forget(fetcher.cache, &key);
}

void pieces_unpin(struct piece *pieces, size_t count) {
    for (size_t i = 0; i < count; i++) {
        cache_unpin(pieces[i].pin);
        pieces[i].pin = NULL;
    }
}

static char *make_room(const struct piece *piece, struct status *st) {
    char *room = mem_array_raw((size_t)piece_run(piece).size + BITPACK_PADDING, 1, st);
    if (room)
        memset(room + piece_run(piece).size, 0, BITPACK_PADDING);
    return room;
}

/* Takes the bytes over. Only those of an object store are marked as stored, which the cache keeps
 * longest: a local disk is read again as quickly as bytes are decoded. */
static bool adopt(struct fetcher fetcher, struct piece *piece, char *bytes, struct status *st) {
    if (!piece->holder.size && !check(fetcher, piece, bytes, st)) {
        mem_free(bytes);
        return false;
    }
    struct cache_key key = key_of(piece);
    struct cache_value value = {bytes, (size_t)piece_run(piece).size + BITPACK_PADDING, mem_free,
                                .is_stored = bucket_is_shared(fetcher.bucket)};
    piece->bytes = cache_put(fetcher.cache, &key, value, &piece->pin, st);
    return piece->bytes != NULL;
}

void fetch_offer(struct fetcher fetcher, struct piece piece, struct str bytes) {
    struct status ignored;
    char *copy = make_room(&piece, &ignored);
    if (copy && adopt(fetcher, &piece, memcpy(copy, bytes.ptr, bytes.len), &ignored))
        cache_unpin(piece.pin);
}

/* The pieces that the cache lacks, by object and offset, and how they are read. */
struct plan {
    VEC(struct piece *) missing;
    VEC(struct bucket_range) ranges; /* of the distinct ones */
    VEC(struct bucket_reading) readings;
    struct arena keys;
};

static int compare_objects(const struct piece *a, const struct piece *b) {
    int order = memcmp(&a->id, &b->id, sizeof a->id);
    return order ? order : COMPARE(a->group, b->group);
}

static int compare_pieces(const void *left, const void *right) {
    const struct piece *a = *(struct piece *const *)left, *b = *(struct piece *const *)right;
    int order = compare_objects(a, b);
    if (order)
        return order;
    order = COMPARE(piece_run(a).offset, piece_run(b).offset);
    return order ? order : COMPARE(key_of(a).kind, key_of(b).kind);
}

static bool is_repeat(const struct plan *plan, size_t i) {
    return i && compare_pieces(&plan->missing.at[i - 1], &plan->missing.at[i]) == 0;
}

static bool begin_object(struct plan *plan, const struct piece *piece, struct status *st) {
    struct bucket_reading reading = {
        .key = arena_text(&plan->keys, str_from(object_of(piece).text), st),
        .ranges = plan->ranges.at + plan->ranges.len};
    return reading.key && vec_push(&plan->readings, reading, st);
}

static bool make_plan(struct plan *plan, struct status *st) {
    vec_sort(plan->missing.at, plan->missing.len, sizeof *plan->missing.at, compare_pieces);
    if (!vec_reserve(&plan->ranges, plan->missing.len, st)) /* so that they do not move */
        return false;
    size_t of_blocks = 0, of_logs = 0;
    for (size_t i = 0; i < plan->missing.len; i++) {
        const struct piece *piece = plan->missing.at[i];
        if (is_repeat(plan, i))
            continue;
        if ((!i || compare_objects(plan->missing.at[i - 1], piece)) &&
            !begin_object(plan, piece, st))
            return false;
        struct extent run = piece_run(piece);
        struct bucket_range range = {(uint64_t)run.offset, (size_t)run.size, make_room(piece, st)};
        if (!range.into)
            return false;
        plan->ranges.at[plan->ranges.len++] = range;
        plan->readings.at[plan->readings.len - 1].count++;
        *(piece->group ? &of_logs : &of_blocks) += range.len;
    }
    metric_add(&block_bytes, (double)of_blocks, NULL);
    metric_add(&log_bytes, (double)of_logs, NULL);
    return true;
}

static bool adopt_all(struct fetcher fetcher, struct plan *plan, struct status *st) {
    bool ok = true;
    for (size_t i = 0, next = 0; i < plan->missing.len; i++) {
        struct piece *piece = plan->missing.at[i];
        struct status failure;
        if (is_repeat(plan, i)) {
            struct cache_key key = key_of(piece);
            piece->bytes = cache_find(fetcher.cache, &key, &piece->pin);
            if (!piece->bytes) /* it was forgotten this moment, and its twin holds it */
                piece->bytes = plan->missing.at[i - 1]->bytes;
            continue;
        }
        char *bytes = plan->ranges.at[next].into;
        plan->ranges.at[next++].into = NULL;
        piece->was_read = adopt(fetcher, piece, bytes, &failure);
        if (!piece->was_read && ok) {
            *st = failure;
            ok = false;
        }
    }
    return ok;
}

static bool read_missing(struct fetcher fetcher, struct plan *plan, struct status *st) {
    if (!make_plan(plan, st))
        return false;
    if (bucket_read_many(fetcher.bucket, plan->readings.at, plan->readings.len, st))
        return adopt_all(fetcher, plan, st);
    if (st->code == STATUS_NOT_FOUND)
        st->code = STATUS_STALE;
    return false;
}

/* A holder has no checksum, so what is taken from it is checked each time. */
static bool find_in_holder(struct fetcher fetcher, struct piece *piece, struct status *st) {
    piece->bytes += piece->extent.offset - piece->holder.offset;
    if (check(fetcher, piece, piece->bytes, st))
        return true;
    fetch_forget(fetcher, piece);
    return false;
}

bool fetch_pieces(struct fetcher fetcher, struct piece *pieces, size_t count, bool keep,
                  struct status *st) {
    struct plan plan = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct cache_key key = key_of(&pieces[i]);
        pieces[i].bytes = cache_find(fetcher.cache, &key, &pieces[i].pin);
        ok = pieces[i].bytes || vec_push(&plan.missing, &pieces[i], st);
    }
    if (ok && plan.missing.len)
        ok = read_missing(fetcher, &plan, st);
    for (size_t i = 0; ok && i < count; i++)
        ok = !pieces[i].holder.size || find_in_holder(fetcher, &pieces[i], st);
    for (size_t i = 0; !keep && i < plan.missing.len; i++)
        if (plan.missing.at[i]->was_read)
            fetch_forget(fetcher, plan.missing.at[i]);
    for (size_t i = 0; i < plan.ranges.len; i++)
        mem_free(plan.ranges.at[i].into);
    vec_release(&plan.missing);
    vec_release(&plan.ranges);
    vec_release(&plan.readings);
    arena_release(&plan.keys);
    return ok;
}
