#include "store/read/block_partition.h"

#include "store/read/answers.h"
#include "store/read/block_plan.h"
#include "store/read/block_runs.h"
#include "store/read/block_wants.h"
#include "store/read/page_scan.h"

struct block_partition {
    struct partition partition;
    struct block block;
};

const struct block *block_of_slice(const struct slice *slice) {
    return &((const struct block_partition *)slice)->block;
}

/* The rows and the ids are each read when they are first needed. */
struct picker {
    const struct block *block;
    const struct selection *selection;
    struct time_range range;
    enum pick_detail detail;

    const struct block_series *series;
    const struct block_rows *rows;
    const struct hash128 *ids;
    struct cache_pin *rows_pin, *ids_pin;
};

static bool pick_rows(struct picker *p, uint32_t at, uint32_t end, struct picked *out,
                      struct status *st) {
    bool with_ids = p->detail == PICK_ROWS_AND_IDS;
    if (with_ids && !p->ids)
        p->ids = block_ids(p->block, &p->ids_pin, st);
    if (with_ids && (!p->ids || !vec_reserve(&out->ids, end - at, st)))
        return false;
    if (!cancel_step((size_t)(end - at) * sizeof(struct row), st) ||
        !vec_reserve(&out->rows, end - at, st))
        return false;
    for (; at < end; at++) {
        uint32_t row = p->rows->scope_rows.at[at];
        if (with_ids && !selection_takes_profile(p->selection, &p->ids[row]))
            continue;
        if (with_ids)
            out->ids.at[out->ids.len++] = p->ids[row];
        out->rows.at[out->rows.len++] = p->rows->rows.at[row];
    }
    return true;
}

static bool pick_series(struct picker *p, uint32_t id, struct picked *out, struct status *st) {
    const struct series_summary *summary = &p->series->summaries.at[id];
    size_t first = out->rows.len;
    if (!time_range_meets(summary->times, p->range))
        return true;
    if (p->detail == PICK_SERIES && series_summary_proves_row(summary, p->range))
        return picked_add_series(out, &p->series->index, id, first, st);

    if (!p->rows)
        p->rows = block_rows(p->block, &p->rows_pin, st);
    if (!p->rows)
        return false;
    uint32_t at, end;
    block_rows_in_range(p->rows, id, p->range, &at, &end);
    if (at == end)
        return true;
    if (p->detail == PICK_SERIES)
        return picked_add_series(out, &p->series->index, id, first, st);
    if (!pick_rows(p, at, end, out, st))
        return false;
    return out->rows.len == first || picked_add_series(out, &p->series->index, id, first, st);
}

static bool pick(const struct partition *partition, const struct selection *selection,
                 enum pick_detail detail, struct picked *out, struct status *st) {
    struct picker p = {block_of_slice(&partition->slice), selection, partition->range,
                       .detail = detail};
    p.series = block_series(p.block, &out->pin, st);
    if (!p.series)
        return false;
    struct ids matched = {0};
    bool ok = series_select(&p.series->index, selection->selector, &matched, st);
    for (size_t i = 0; ok && i < matched.len; i++)
        ok = pick_series(&p, matched.at[i], out, st);
    vec_release(&matched);
    cache_unpin(p.rows_pin);
    cache_unpin(p.ids_pin);
    return ok;
}

static bool plan(const struct partition *partition, const struct selection *selection,
                 const struct series_visitor *by_series, struct columns *out, struct status *st) {
    return block_plan(block_of_slice(&partition->slice), selection, partition->range, by_series,
                      out, st);
}

static bool visit(const struct partition *partition, const struct column *columns, size_t count,
                  const struct column_visitor *visitor, struct status *st) {
    const struct block *block = block_of_slice(&partition->slice);
    struct cache_pin *pin;
    const struct block_rows *rows = block_rows(block, &pin, st);
    if (!rows)
        return false;
    struct page_table pages = {block->fetcher, block->meta->id, rows->pages.at,
                               NULL,           rows->pages.len, block_tail(block)};
    bool ok = page_scan(&pages, columns, count, visitor, st);
    cache_unpin(pin);
    return ok;
}

static bool want(const struct partition *partition, const struct wanting *wanting,
                 struct pieces *out, struct status *st) {
    return block_wants(block_of_slice(&partition->slice), partition, wanting, out, st);
}

static bool runs(const struct slice *slice, const struct scan *scan,
                 const struct run_visitor *visitor, struct status *st) {
    return block_runs(block_of_slice(slice), scan->selection->selector, partition_of(slice)->range,
                      visitor, st);
}

static bool symbols(const struct slice *slice, struct symdb_ref *out, struct status *st) {
    struct cache_pin *pin;
    const struct symdb *db = block_symbols(block_of_slice(slice), out->is_used_once, &pin, st);
    if (db)
        *out = symdb_ref_pinned(db, pin);
    return db != NULL;
}

/* peer_names.c reads this. */
static void encode(const struct slice *slice, struct buf *out) {
    const struct partition *partition = partition_of(slice);
    const struct block_meta *meta = block_of_slice(slice)->meta;
    block_meta_encode(meta, out);
    buf_sized(out, partition->slice.service);
    buf_zigzag(out, partition->range.min);
    buf_zigzag(out, partition->range.max);
    buf_varints(out, (uint64_t)meta->index_size, slice->id.part);
}

static const struct partition_ops partition_ops = {
    .pick = pick, .plan = plan, .spans_of = spans_in_page, .visit = visit, .want = want};
static const struct slice_ops slice_ops = {PARTITION_ANSWERS, .runs = runs, .symbols = symbols,
                                           .encode = encode};

/* It takes the samples to be spread evenly over time. */
static double samples_within(const struct block_part *part, struct time_range range) {
    struct time_range both = time_range_overlap(part->times, range);
    double share =
        ((double)(both.max - both.min) + 1) / ((double)(part->times.max - part->times.min) + 1);
    return (double)part->samples * share;
}

static bool add_partition(struct block block, const struct block_part *part,
                          struct time_range range, struct slices *out, struct status *st) {
    block.part = *part;
    if (block_is_format_1(block.meta))
        block.part.weight = block.meta->weight;
    struct block_partition *p = arena_new(&out->arena, struct block_partition, st);
    if (!p || !arena_str(&out->arena, part->service, &block.part.service, st))
        return false;
    const struct extent *sections = part->sections;
    p->block = block;
    p->partition = (struct partition){
        .slice = {.ops = &slice_ops,
                  .stack_count = part->stacks,
                  .tenant = block.meta->tenant,
                  .service = block.part.service,
                  .id = {block.meta->id, (uint64_t)sections[SECTION_SYMBOLS].offset},
                  .cache = block.fetcher.cache,
                  .samples = samples_within(part, range),
                  .knows_times = time_range_has(range, part->times.min) &&
                                 time_range_has(range, part->times.max),
                  .times = part->times},
        .ops = &partition_ops,
        .fetcher = block.fetcher,
        .range = range,
        .row_count = part->rows,
        .index_bytes = (uint64_t)(sections[SECTION_SERIES].size + sections[SECTION_ROWS].size),
        .symbol_bytes = (uint64_t)sections[SECTION_SYMBOLS].size};
    return vec_push(out, &p->partition.slice, st);
}

bool block_partitions(const struct catalog *catalog, const struct block_meta *meta,
                      const struct selection *selection, struct time_range range,
                      struct slices *out, struct status *st) {
    if (!time_range_meets(meta->times, range) || !selection_takes_tenant(selection, meta->tenant))
        return true;
    struct block block = catalog_block(catalog, meta);
    struct cache_pin *pin;
    const struct block_footer *footer = block_footer(&block, &pin, st);
    if (!footer)
        return false;
    const struct str *service = selector_named(selection->selector, STR(LABEL_SERVICE));
    bool ok = true;
    for (size_t i = service ? block_footer_find(footer, *service) : 0; ok && i < footer->parts.len;
         i++) {
        const struct block_part *part = &footer->parts.at[i];
        if (service && !str_equal(part->service, *service))
            break;
        bool takes;
        if (time_range_meets(part->times, range))
            ok = selection_takes_service(selection, part->service, &takes, st) &&
                 (!takes || add_partition(block, part, range, out, st));
    }
    cache_unpin(pin);
    return ok;
}

bool block_list_partitions(const struct catalog *catalog, struct block_list blocks,
                           const struct selection *selection, struct time_range range,
                           struct slices *out, struct status *st) {
    bool ok = true;
    for (size_t covered; ok && blocks.len; blocks.at += covered, blocks.len -= covered) {
        struct cache_pins pins = {0};
        ok = prefetch_footers(catalog, blocks, &covered, &pins, st);
        for (size_t i = 0; ok && i < covered; i++)
            ok = cancel_check_current(st) &&
                 block_partitions(catalog, blocks.at[i], selection, range, out, st);
        cache_pins_release(&pins);
    }
    return ok;
}

bool tenant_partitions(const struct generation *generation, struct str tenant,
                       const struct selection *selection, struct time_range range,
                       struct slices *out, struct status *st) {
    struct block_list all = manifest_blocks_of(&generation->manifest, tenant);
    VEC(const struct block_meta *) met = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < all.len; i++)
        if (time_range_meets(all.at[i]->times, range))
            ok = vec_push(&met, all.at[i], st);
    if (ok)
        ok = block_list_partitions(generation->catalog, (struct block_list){met.at, met.len},
                                   selection, range, out, st);
    vec_release(&met);
    return ok;
}
