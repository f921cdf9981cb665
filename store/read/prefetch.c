#include "store/read/prefetch.h"

#include "pkg/base/intern.h"

enum { PLANNED_AT_ONCE = 128 };

/* Some partitions, and the pieces that are held for them. */
struct window {
    const struct prefetch *request;
    struct fetcher fetcher;
    size_t count;
    int64_t room; /* for more bytes */
    struct pieces *held;
    struct numtab seen;

    /* The partitions being planned. */
    enum read_stage stage;
    size_t first;
    struct pieces wanted[PLANNED_AT_ONCE];
};

/* What the footer tells that it will take, as stored and, for its tables, decoded. */
static int64_t least_size(const struct partition *partition, unsigned needs) {
    enum { PER_PARTITION = 4096, PER_ROW = 64 };
    int64_t size = PER_PARTITION + (int64_t)partition->index_bytes;
    if (needs != NEED_SERIES)
        size += (int64_t)partition->row_count * PER_ROW;
    return needs & NEED_SYMBOLS ? size + (int64_t)partition->symbol_bytes : size;
}

static size_t count_fitting(const struct prefetch *request, int64_t room) {
    size_t count = 0;
    for (; count < request->count && room > 0; count++)
        room -= least_size(partition_of(request->slices[count]), request->needs);
    return count;
}

static bool plan_one(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct window *w = arg;
    const struct prefetch *request = w->request;
    const struct slice *slice = request->slices[w->first + i];
    const struct partition *partition = partition_of(slice);
    struct wanting wanting = {w->stage, request->scan->selection, request->needs,
                              request->scan->cuts};
    w->wanted[i].len = 0;
    bool refines = w->stage == STAGE_SAMPLES && request->refine;
    if ((!refines || request->refine(request->arg, slice, &wanting.needs, st)) &&
        partition->ops->want(partition, &wanting, &w->wanted[i], st))
        return true;
    return prefetch_forgives(st);
}

/* Partitions share pieces: all the series of a block, or the rows in which retries are sought. */
static bool note_piece(struct window *w, const struct piece *piece, bool *repeated,
                       struct status *st) {
    size_t known = w->seen.len;
    uint32_t id;
    bool ok = numtab_intern(&w->seen, piece_hash(piece), &id, st);
    *repeated = w->seen.len == known;
    return ok;
}

/* The window ends before a partition that no longer fits. Of the first, it takes what does. */
static bool take_wanted(struct window *w, size_t index, const struct pieces *wanted,
                        struct status *st) {
    size_t before = w->held->len;
    for (size_t i = 0; i < wanted->len; i++) {
        const struct piece *piece = &wanted->at[i];
        bool repeated;
        if (!note_piece(w, piece, &repeated, st))
            return false;
        if (repeated)
            continue;
        if (piece_run(piece).size > w->room) {
            w->count = index ? index : 1;
            w->held->len = index ? before : w->held->len;
            return true;
        }
        w->room -= piece_run(piece).size;
        if (!vec_push(w->held, *piece, st))
            return false;
    }
    return true;
}

static bool run_stage(struct window *w, enum read_stage stage, struct status *st) {
    const struct scan *scan = w->request->scan;
    size_t before = w->held->len;
    w->stage = stage;
    for (w->first = 0; w->first < w->count; w->first += PLANNED_AT_ONCE) {
        size_t count =
            w->count - w->first < PLANNED_AT_ONCE ? w->count - w->first : PLANNED_AT_ONCE;
        struct pool *pool = stage == STAGE_SERIES ? NULL : scan->pool; /* it decodes nothing */
        if (!cancel_check(scan->cancel, st) || !pool_for(pool, count, plan_one, w, st))
            return false;
        for (size_t i = 0; i < count && w->first + i < w->count; i++)
            if (!take_wanted(w, w->first + i, &w->wanted[i], st))
                return false;
    }
    return w->held->len == before ||
           fetch_pieces(w->fetcher, w->held->at + before, w->held->len - before, true, st) ||
           prefetch_forgives(st);
}

static bool fetch_window(const struct prefetch *request, size_t *covered, struct pieces *held,
                         struct status *st) {
    struct fetcher fetcher = partition_of(request->slices[0])->fetcher;
    *covered = request->count;
    if (!fetcher.bucket || !bucket_is_shared(fetcher.bucket))
        return true;
    int64_t room = (int64_t)prefetch_window(fetcher.cache);
    struct window w = {request, fetcher, count_fitting(request, room + 1), room, .held = held};
    bool ok = run_stage(&w, STAGE_SERIES, st) && run_stage(&w, STAGE_ROWS, st) &&
              (request->needs == NEED_SERIES || run_stage(&w, STAGE_SAMPLES, st));
    for (size_t i = 0; i < PLANNED_AT_ONCE; i++)
        vec_release(&w.wanted[i]);
    numtab_release(&w.seen);
    *covered = w.count;
    return ok;
}

/* Takes the pieces over. */
static bool keep_pins(struct pieces *held, bool ok, struct cache_pins *pins, struct status *st) {
    if (ok)
        ok = vec_reserve(pins, held->len, st);
    for (size_t i = 0; ok && i < held->len; i++)
        pins->at[pins->len++] = held->at[i].pin;
    if (!ok)
        pieces_unpin(held->at, held->len);
    vec_release(held);
    return ok;
}

bool partitions_prefetch(const struct prefetch *request, size_t *covered, struct cache_pins *pins,
                         struct status *st) {
    struct pieces held = {0};
    bool ok = fetch_window(request, covered, &held, st);
    return keep_pins(&held, ok, pins, st);
}

bool prefetch_footers(const struct catalog *catalog, struct block_list blocks, size_t *covered,
                      struct cache_pins *pins, struct status *st) {
    *covered = blocks.len;
    if (!catalog_is_shared(catalog))
        return true;
    struct fetcher fetcher = catalog_fetcher(catalog);
    struct pieces held = {0};
    int64_t room = (int64_t)prefetch_window(fetcher.cache);
    bool ok = true;
    for (*covered = 0; ok && *covered < blocks.len && room >= 0; ++*covered) {
        struct block block = catalog_block(catalog, blocks.at[*covered]);
        size_t before = held.len;
        if (*covered && hash128_equal(&block.meta->id, &blocks.at[*covered - 1]->id))
            continue;
        ok = block_want_footer(&block, &held, st);
        room -= held.len > before ? piece_run(&held.at[before]).size : 0;
    }
    if (ok)
        ok = fetch_pieces(fetcher, held.at, held.len, true, st) || prefetch_forgives(st);
    return keep_pins(&held, ok, pins, st);
}

void prefetch_newest_footers(const struct generation *generation) {
    enum { NEWEST = 48 };
    const struct block_meta *newest[NEWEST + 1];
    const struct block_metas *blocks = &generation->manifest.blocks;
    size_t count = 0, covered;
    for (size_t i = 0; i < blocks->len; i++) {
        size_t at = count;
        for (; at && newest[at - 1]->times.max < blocks->at[i].times.max; at--)
            newest[at] = newest[at - 1];
        newest[at] = &blocks->at[i];
        count += count < NEWEST;
    }
    struct cache_pins pins = {0};
    struct status ignored; /* a query will meet it again */
    (void)prefetch_footers(generation->catalog, (struct block_list){newest, count}, &covered, &pins,
                           &ignored);
    cache_pins_release(&pins);
}

void read_through_release(struct read_through *through) {
    for (size_t i = 0; i < through->held.len; i++)
        if (through->held.at[i].was_read)
            fetch_forget(through->fetcher, &through->held.at[i]);
    pieces_unpin(through->held.at, through->held.len);
    vec_release(&through->held);
}

bool read_through_reach(struct read_through *through, size_t first, size_t end, struct status *st) {
    if (first >= through->first && end <= through->end)
        return true;
    read_through_release(through);
    struct scan scan = {.selection = &select_everything, .cancel = through->cancel};
    struct prefetch request = {through->slices->at + first, through->slices->len - first, &scan,
                               .needs = through->needs};
    size_t covered;
    through->fetcher = partition_of(request.slices[0])->fetcher;
    bool ok = fetch_window(&request, &covered, &through->held, st);
    through->first = first;
    through->end = first + covered;
    return ok;
}
