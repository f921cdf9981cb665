#include "store/read/block_wants.h"

/* Whether a selected series has rows in the range or, `in_doubt`, whether only its rows can tell.
 */
static bool any_series(const struct block *block, const struct partition *partition,
                       const struct selector *selector, bool in_doubt, bool *any,
                       struct status *st) {
    struct cache_pin *pin;
    const struct block_series *series = block_series(block, &pin, st);
    if (!series)
        return false;
    struct ids matched = {0};
    bool ok = series_select(&series->index, selector, &matched, st);
    *any = false;
    for (size_t i = 0; ok && !*any && i < matched.len; i++) {
        const struct series_summary *summary = &series->summaries.at[matched.at[i]];
        *any = time_range_meets(summary->times, partition->range) &&
               !(in_doubt && series_summary_proves_row(summary, partition->range));
    }
    vec_release(&matched);
    cache_unpin(pin);
    return ok;
}

static bool want_rows(const struct block *block, const struct partition *partition,
                      const struct wanting *wanting, struct pieces *out, struct status *st) {
    bool only_series = wanting->needs == NEED_SERIES;
    if (only_series && partition->slice.knows_times)
        return true;
    bool with_ids =
        (wanting->needs & NEED_IDS) || (!only_series && wanting->selection->profile_id_count);
    size_t before = out->len;
    if (!block_want_section(block, SECTION_ROWS, out, st) ||
        (with_ids && !block_want_section(block, SECTION_IDS, out, st)))
        return false;
    bool any = true;
    if (out->len > before &&
        !any_series(block, partition, wanting->selection->selector, only_series, &any, st))
        return false;
    if (!any)
        out->len = before;
    return true;
}

static bool ignore_series(void *arg, struct labels labels, struct status *st) {
    (void)arg, (void)labels, (void)st;
    return true;
}

static bool list_columns(const struct partition *partition, const struct wanting *wanting,
                         struct columns *out, struct status *st) {
    unsigned needs = wanting->needs;
    const struct selection *selection = wanting->selection;
    if (needs & (NEED_SUM | NEED_GROUP_SUMS)) {
        struct series_visitor apart = {.visit = ignore_series};
        return partition_plan(partition, selection, needs & NEED_GROUP_SUMS ? &apart : NULL, out,
                              st);
    }
    bool of_spans = (needs & NEED_SPANS) || selection_names_spans(selection);
    if (!of_spans && !(needs & NEED_SAMPLES))
        return true;
    struct picked picked = {0};
    bool ok = partition_pick(partition, selection, PICK_ROWS, &picked, st) &&
              partition_plan_rows(partition, picked.rows.at, picked.rows.len, of_spans, out, st);
    picked_release(&picked);
    return ok;
}

/* If `columns` is NULL, it wants every page. */
static bool want_pages(const struct block *block, const struct columns *columns, struct pieces *out,
                       struct status *st) {
    struct cache_pin *pin;
    const struct block_rows *rows = block_rows(block, &pin, st);
    if (!rows)
        return false;
    bool *used = mem_array(rows->pages.len, sizeof *used, st);
    bool ok = used != NULL;
    for (size_t i = 0; ok && columns && i < columns->len; i++)
        used[columns->at[i].page] = true;
    for (size_t i = 0; ok && i < rows->pages.len; i++)
        if (used[i] || !columns)
            ok = vec_push(out, block_piece(block, &rows->pages.at[i]), st);
    mem_free(used);
    cache_unpin(pin);
    return ok;
}

/* A copy takes these as they are stored, whatever the cache has decoded. */
static bool want_everything(const struct block *block, struct pieces *out, struct status *st) {
    return block_want_extent(block, &block->part.sections[SECTION_SYMBOLS], out, st) &&
           block_want_extent(block, &block->part.sections[SECTION_IDS], out, st) &&
           want_pages(block, NULL, out, st);
}

static bool want_samples(const struct block *block, const struct partition *partition,
                         const struct wanting *wanting, struct pieces *out, struct status *st) {
    if (wanting->needs & NEED_EVERYTHING)
        return want_everything(block, out, st);
    struct columns columns = {.cuts = wanting->cuts};
    bool ok = list_columns(partition, wanting, &columns, st);
    if (ok && columns.len && (wanting->needs & NEED_SYMBOLS))
        ok = block_want_section(block, SECTION_SYMBOLS, out, st);
    if (ok && columns.len)
        ok = want_pages(block, &columns, out, st);
    columns_release(&columns);
    return ok;
}

bool block_wants(const struct block *block, const struct partition *partition,
                 const struct wanting *wanting, struct pieces *out, struct status *st) {
    switch (wanting->stage) {
    case STAGE_SERIES:
        return block_want_section(block, SECTION_SERIES, out, st);
    case STAGE_ROWS:
        return want_rows(block, partition, wanting, out, st);
    default:
        return want_samples(block, partition, wanting, out, st);
    }
}
