/* Getting at the bytes of columns, in batches that threads share out, and adding them up. */
#include "store/read/snapshot_internal.h"

enum { HEAD_BATCH_BYTES = 256 * 1024 };

struct scan {
    const struct slice *slice;
    const struct column *columns;
    const struct column_visitor *visitor;
    const struct block_rows *rows; /* of a block */
    uint32_t *order;               /* of the columns */
    struct ids ends;               /* of each batch, in `order` */
};

static bool scan_head_batch(const struct scan *s, uint32_t first, uint32_t end, unsigned lane,
                            struct status *st) {
    for (uint32_t i = first; i < end; i++)
        if (!s->visitor->visit(s->visitor->arg, i, s->columns[i].bytes, lane, st))
            return false;
    return true;
}

static bool scan_block_batch(const struct scan *s, uint32_t first, uint32_t end, unsigned lane,
                             struct status *st) {
    struct page pages[BLOCK_MAX_PAGES];
    size_t count = 0;
    for (uint32_t i = first; i < end; i++) {
        const struct extent *extent = &s->rows->pages.at[s->columns[s->order[i]].page];
        if (!count || pages[count - 1].extent != extent)
            pages[count++] = (struct page){.extent = extent};
    }
    bool ok = block_pages(&s->slice->block, pages, count, !s->visitor->once, st);
    for (uint32_t i = first, page = 0; ok && i < end; i++) {
        const struct column *column = &s->columns[s->order[i]];
        page += pages[page].extent != &s->rows->pages.at[column->page];
        ok = s->visitor->visit(s->visitor->arg, s->order[i], pages[page].bytes + column->offset,
                               lane, st) ||
             block_blame(&s->slice->block, st);
    }
    for (size_t i = 0; i < count; i++)
        cache_unpin(pages[i].pin);
    return ok;
}

static bool scan_batch(void *arg, size_t batch, unsigned lane, struct status *st) {
    const struct scan *s = arg;
    uint32_t first = batch ? s->ends.at[batch - 1] : 0, end = s->ends.at[batch];
    return cancel_check(s->visitor->cancel, st) &&
           (s->rows ? scan_block_batch : scan_head_batch)(s, first, end, lane, st);
}

static bool batch_head(struct scan *s, uint32_t count, struct status *st) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        bytes += s->columns[i].size;
        if (bytes < HEAD_BATCH_BYTES && i + 1 < count)
            continue;
        if (!vec_push(&s->ends, i + 1, st))
            return false;
        bytes = 0;
    }
    return true;
}

/* Sorts the columns by page, and ends a batch at a number of pages or, since a page is as large as
 * its largest column, of bytes. */
static bool batch_block(struct scan *s, uint32_t count, struct status *st) {
    enum { BATCH_BYTES = 2 << 20 };
    size_t page_count = s->rows->pages.len;
    s->order = mem_array((size_t)count + page_count + 1, sizeof *s->order, st);
    if (!s->order)
        return false;
    uint32_t *starts = s->order + count;
    for (uint32_t i = 0; i < count; i++)
        starts[s->columns[i].page + 1]++;
    int64_t bytes = 0;
    for (size_t page = 0, pages = 0; page < page_count; page++) {
        if (starts[page + 1]) {
            pages++;
            bytes += s->rows->pages.at[page].size;
        }
        starts[page + 1] += starts[page];
        if (pages == BLOCK_MAX_PAGES || bytes >= BATCH_BYTES || (pages && page + 1 == page_count)) {
            if (!vec_push(&s->ends, starts[page + 1], st))
                return false;
            pages = 0;
            bytes = 0;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        s->order[starts[s->columns[i].page]++] = i;
    return true;
}

bool slice_visit(const struct slice *slice, const struct column *columns, size_t count,
                 const struct column_visitor *visitor, struct status *st) {
    struct scan s = {.slice = slice, .columns = columns, .visitor = visitor};
    struct cache_pin *pin = NULL;
    bool ok = !count || (slice->part ? batch_head(&s, (uint32_t)count, st)
                                     : (s.rows = block_rows(&slice->block, &pin, st)) &&
                                           batch_block(&s, (uint32_t)count, st));
    unsigned lanes = visitor->lanes ? visitor->lanes : pool_cores(visitor->pool);
    ok = ok && pool_for_lanes(visitor->pool, lanes, s.ends.len, scan_batch, &s, st);
    mem_free(s.order);
    vec_release(&s.ends);
    cache_unpin(pin);
    return ok;
}

bool selection_takes_span(const struct selection *selection, const struct span *span) {
    bool id = !selection->span_id_count, trace = !selection->trace_id_count;
    for (size_t i = 0; !id && i < selection->span_id_count; i++)
        id = memcmp(&selection->span_ids[i], &span->id, sizeof span->id) == 0 && span_has_id(span);
    for (size_t i = 0; !trace && i < selection->trace_id_count; i++)
        trace = memcmp(&selection->trace_ids[i], &span->trace, sizeof span->trace) == 0 &&
                span_has_trace(span);
    return id && trace;
}

struct summing {
    const struct selection *selection;
    const struct column *columns;
    uint32_t stack_count;
    int64_t **lanes; /* each one's sums, made when it first runs */
    int64_t total;
    struct span_samples spans;
};

static bool add_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    struct summing *s = arg;
    if (!s->lanes[lane] && !(s->lanes[lane] = mem_array(s->stack_count, sizeof(int64_t), st)))
        return false;
    return column_add(&s->columns[i], bytes, s->lanes[lane], s->stack_count, st);
}

static bool add_spans(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    struct summing *s = arg;
    const struct column *column = &s->columns[i];
    if (!spans_read(str_bytes(bytes, column->size), s->stack_count, column->total, &s->spans, st))
        return false;
    for (size_t j = 0; j < s->spans.len; j++) {
        const struct span_sample *sample = &s->spans.at[j];
        if (!selection_takes_span(s->selection, &sample->span))
            continue;
        if (!tree_add_value(&s->total, sample->value, st))
            return false;
        s->lanes[lane][sample->stack] += sample->value;
    }
    return true;
}

/* Another thread costs its own array of sums, and about the time of this many entries to wake. */
static unsigned lanes_worth_using(const struct pool *pool, uint64_t entries, uint32_t stack_count) {
    uint64_t lanes = 1 + entries / ((uint64_t)stack_count + 200000);
    return lanes < pool_cores(pool) ? (unsigned)lanes : pool_cores(pool);
}

int64_t *slice_sum(const struct slice *slice, const struct selection *selection,
                   const struct columns *plan, uint32_t stack_count, struct pool *pool,
                   const struct cancel *cancel, struct status *st) {
    bool spans = selection_names_spans(selection);
    struct summing s = {.selection = selection, .columns = plan->at, .stack_count = stack_count};
    uint64_t entries = 0;
    for (size_t i = 0; !spans && i < plan->len; i++) {
        entries += plan->at[i].count;
        if (!tree_add_value(&s.total, plan->at[i].total, st))
            return NULL;
    }
    unsigned lanes = lanes_worth_using(pool, entries, stack_count);
    struct column_visitor visitor = {.visit = spans ? add_spans : add_column,
                                     .arg = &s,
                                     .pool = pool,
                                     .lanes = lanes,
                                     .cancel = cancel};
    if (!(s.lanes = mem_array(lanes, sizeof *s.lanes, st)))
        return NULL;
    int64_t *sums = s.lanes[0] = mem_array(stack_count, sizeof *sums, st);
    bool ok = sums && slice_visit(slice, plan->at, plan->len, &visitor, st);
    for (unsigned lane = 1; lane < lanes; lane++) {
        for (uint32_t i = 0; ok && s.lanes[lane] && i < stack_count; i++)
            sums[i] += s.lanes[lane][i];
        mem_free(s.lanes[lane]);
    }
    mem_free(s.lanes);
    vec_release(&s.spans);
    if (!ok)
        mem_free(sums);
    return ok ? sums : NULL;
}
