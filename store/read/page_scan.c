#include "store/read/page_scan.h"

enum { BATCH_PAGES = 32 };

struct batches {
    const struct page_table *table;
    const struct column *columns;
    const struct column_visitor *visitor;
    uint32_t *order; /* of the columns */
    struct ids ends; /* of each batch, in `order` */
};

static bool scan_batch(void *arg, size_t batch, unsigned lane, struct status *st) {
    const struct batches *s = arg;
    uint32_t first = batch ? s->ends.at[batch - 1] : 0, end = s->ends.at[batch];
    if (!cancel_check(s->visitor->cancel, st))
        return false;
    const struct page_table *table = s->table;
    struct piece pages[BATCH_PAGES];
    size_t count = 0;
    for (uint32_t i = first; i < end; i++) {
        uint32_t page = s->columns[s->order[i]].page;
        if (i > first && page == s->columns[s->order[i - 1]].page)
            continue;
        pages[count] = piece_within(&table->id, table->extents[page], table->holder);
        pages[count++].group = table->groups ? table->groups[page] : 0;
    }
    bool ok = fetch_pieces(table->fetcher, pages, count, !s->visitor->once, st);
    for (uint32_t i = first, page = 0; ok && i < end; i++) {
        const struct column *column = &s->columns[s->order[i]];
        page += i > first && column->page != s->columns[s->order[i - 1]].page;
        const char *bytes = pages[page].bytes + column->offset;
        if (!s->visitor->visit(s->visitor->arg, s->order[i], bytes, lane, st))
            ok = fetch_blame(table->fetcher, &pages[page], st);
    }
    pieces_unpin(pages, count);
    return ok;
}

/* Sorts the columns by page, and ends a batch at a number of pages or, since a page is as large as
 * its largest column, of bytes. */
static bool make_batches(struct batches *s, uint32_t count, struct status *st) {
    enum { BATCH_BYTES = 2 << 20 };
    size_t page_count = s->table->count;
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
            bytes += s->table->extents[page].size;
        }
        starts[page + 1] += starts[page];
        if (pages == BATCH_PAGES || bytes >= BATCH_BYTES || (pages && page + 1 == page_count)) {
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

bool page_scan(const struct page_table *pages, const struct column *columns, size_t count,
               const struct column_visitor *visitor, struct status *st) {
    struct batches s = {pages, columns, .visitor = visitor};
    bool ok = make_batches(&s, (uint32_t)count, st) &&
              pool_for_lanes(visitor->pool, visitor->lanes, s.ends.len, scan_batch, &s, st);
    mem_free(s.order);
    vec_release(&s.ends);
    return ok;
}
