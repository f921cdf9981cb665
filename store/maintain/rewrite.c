/* A partition is rewritten in three steps. Source by source, its rows are listed, and the stacks
 * that they use are imported into one database. That is then sorted, and so are the rows: by type,
 * then time. Last, the rows are copied under their new stack numbers, a window of time at a time,
 * and the rollups are made from each window while it is in memory.
 *
 * A lone source may be as heavy as memory allows. So its symbols are sorted from where they lie,
 * and if its series and rows are too many for one partition, it is written as several.
 * store/head/head_weight.c foretells what all this takes. */
#include "store/maintain/rewrite.h"

#include "store/block/rollup.h"
#include "store/head/head_weight.h"

/* A row on its way into the block. */
struct item {
    int64_t time;
    uint32_t type, series; /* the block's */
    uint32_t source, row;
};

/* A place among a source's picked rows. */
struct place {
    size_t series, row;
};

struct rewriter {
    struct block_writer *writer;
    const struct rewrite_source *sources;
    size_t source_count;
    const struct cancel *cancel;

    VEC(struct item) items; /* in the block's order */
    struct ids *stacks;     /* for each source, its stack ids to the block's */
    size_t label_text;      /* of its series, each of which spells out what they share */
    struct symdb *db;
    struct symdb_ref lender; /* of the text of its strings, if there is a lone source */

    /* The items being read from one source, and what is made of them. */
    struct ids batch;
    struct columns columns;
    struct column_scratch scratch;
    struct span_samples spans;
    struct buf window;
    VEC(size_t) offsets; /* in the window, of each of its items */
    size_t window_start;
};

static const struct row *row_of(const struct rewriter *w, const struct item *item) {
    return &w->sources[item->source].picked.rows.at[item->row];
}

static bool intern_series(struct rewriter *w, struct strtab *types, struct labels labels,
                          uint32_t *id, struct status *st) {
    struct block_series *series = &w->writer->series;
    if (!series_intern(&series->index, labels, id, st))
        return false;
    if (*id < series->summaries.len)
        return true;
    w->label_text += head_label_text(labels);
    struct series_summary summary = {.times = TIME_RANGE_EMPTY};
    return strtab_intern(types, labels_get(labels, STR(LABEL_PROFILE_TYPE)), &summary.type, st) &&
           vec_push(&series->summaries, summary, st);
}

/* The rows of a source that are still to be listed, and how much more may be. */
struct listing {
    struct strtab *types;
    uint32_t source;
    int64_t day;
    struct place *next;
    size_t room;
};

static void take_room(struct listing *l, size_t weight) {
    l->room -= weight < l->room ? weight : l->room;
}

static bool list_series(struct rewriter *w, struct listing *l, const struct picked_series *series,
                        struct status *st) {
    uint32_t id = UINT32_MAX, source = l->source;
    for (; l->room && l->next->row < series->count; l->next->row++) {
        size_t i = series->first + l->next->row;
        int64_t time = w->sources[source].picked.rows.at[i].time;
        if (day_of(time) != l->day)
            continue;
        if (id == UINT32_MAX) {
            if (!intern_series(w, l->types, series->labels, &id, st))
                return false;
            take_room(l, head_weigh_series(series->labels));
        }
        take_room(l, HEAD_WEIGHT_OF_ROW);
        struct series_summary *summary = &w->writer->series.summaries.at[id];
        summary->rows++;
        time_range_add(&summary->times, (struct time_range){time, time});
        if (!vec_push(&w->items, ((struct item){time, summary->type, id, source, (uint32_t)i}), st))
            return false;
    }
    return true;
}

static bool list_rows(struct rewriter *w, struct listing l, struct status *st) {
    const struct picked *picked = &w->sources[l.source].picked;
    while (l.room && l.next->series < picked->series.len) {
        const struct picked_series *series = &picked->series.at[l.next->series];
        if (!list_series(w, &l, series, st))
            return false;
        if (l.next->row == series->count)
            *l.next = (struct place){l.next->series + 1, 0};
    }
    return true;
}

static int compare_items(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    if (a->type != b->type)
        return COMPARE(a->type, b->type);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->series, b->series);
}

static bool sort_items(struct rewriter *w, struct status *st) {
    vec_sort(w->items.at, w->items.len, sizeof *w->items.at, compare_items);
    if (w->items.len >= INT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a partition has more than 2^31 rows");
    return block_series_count_types(&w->writer->series, st);
}

/* Sets the batch to the items of that source from `first` up to `end`. */
static bool gather(struct rewriter *w, uint32_t source, size_t first, size_t end,
                   struct status *st) {
    w->batch.len = w->columns.len = 0;
    for (size_t i = first; i < end; i++)
        if (w->items.at[i].source == source &&
            !(vec_push(&w->batch, (uint32_t)i, st) &&
              vec_push(&w->columns, row_of(w, &w->items.at[i])->column, st)))
            return false;
    return true;
}

static bool visit_batch(struct rewriter *w, uint32_t source,
                        bool (*visit)(void *, size_t, const char *, unsigned, struct status *),
                        struct status *st) {
    struct column_visitor visitor = {.visit = visit, .arg = w, .cancel = w->cancel, .once = true};
    return partition_visit(w->sources[source].partition, w->columns.at, w->columns.len, &visitor,
                           st);
}

static bool mark_stacks(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct rewriter *w = arg;
    struct ids *stacks = &w->stacks[w->items.at[w->batch.at[i]].source];
    if (!column_read(&w->columns.at[i], bytes, (uint32_t)stacks->len, &w->scratch.entries, st))
        return false;
    for (size_t j = 0; j < w->scratch.entries.stacks.len; j++)
        stacks->at[w->scratch.entries.stacks.at[j]] = 1;
    return true;
}

/* Marks the stacks that the source's items use, which are those from `first` on, and gives its
 * symbols. Release them either way. */
static bool mark_source(struct rewriter *w, uint32_t source, size_t first,
                        struct symdb_ref *symbols, struct status *st) {
    const struct partition *partition = w->sources[source].partition;
    struct ids *stacks = &w->stacks[source];
    if (!cancel_check(w->cancel, st) || !gather(w, source, first, w->items.len, st) ||
        !vec_resize(stacks, partition->slice.stack_count, st))
        return false;
    if (w->batch.len == partition->row_count) { /* all of a block, which has no unused stack */
        for (size_t i = 0; i < stacks->len; i++)
            stacks->at[i] = 1;
    } else if (!visit_batch(w, source, mark_stacks, st)) {
        return false;
    }
    return partition->slice.ops->symbols(&partition->slice, symbols, st) &&
           vec_resize(stacks, symbols->db->nodes.len, st);
}

static bool import_source(struct rewriter *w, uint32_t source, size_t first, struct symdb *into,
                          struct status *st) {
    struct symdb_ref symbols = {0};
    bool ok =
        first == w->items.len || (mark_source(w, source, first, &symbols, st) &&
                                  symdb_import_nodes(into, symbols.db, w->stacks[source].at, st));
    symdb_ref_release(&symbols);
    return ok;
}

static bool sort_symbols(struct rewriter *w, struct symdb *merged, struct status *st) {
    uint32_t *places = mem_array_raw(merged->nodes.len, sizeof *places, st);
    if (!places)
        return false;
    w->db = symdb_sort(merged, places, st);
    for (size_t source = 0; w->db && source < w->source_count; source++)
        for (size_t i = 0; i < w->stacks[source].len; i++)
            w->stacks[source].at[i] = places[w->stacks[source].at[i]];
    mem_free(places);
    return w->db != NULL;
}

/* The memory of the tables of the input and of the output, with their indexes, roughly. */
static size_t weigh_tables(const struct rewriter *w, const struct symdb *db) {
    enum { BYTES_PER_STACK = 40 };
    size_t borrowed = 0;
    for (size_t i = 0; w->lender.db && i < db->strings.len; i++)
        borrowed += db->strings.at[i].len;
    return w->items.len * REWRITE_BYTES_PER_ROW + db->nodes.len * BYTES_PER_STACK +
           3 * (symdb_size(db) + borrowed + w->label_text + block_series_size(&w->writer->series));
}

/* Sources that share their symbols add little, so what counts is what they have come to so far. */
static bool take_sources(struct rewriter *w, const struct rewrite *job, struct symdb *merged,
                         struct status *st) {
    struct strtab types = {0};
    size_t maps = 0;
    bool ok = true;
    for (uint32_t source = 0; ok && source < job->count; w->source_count = ++source) {
        struct listing all = {&types, source, job->day, &(struct place){0}, SIZE_MAX};
        size_t first = w->items.len;
        if (source &&
            (int64_t)(weigh_tables(w, merged) + maps) + w->sources[source].weight > job->budget)
            break;
        ok = list_rows(w, all, st) && import_source(w, source, first, merged, st);
        maps += vec_size(&w->stacks[source]);
    }
    strtab_release(&types);
    return ok;
}

static bool merge_tables(struct rewriter *w, const struct rewrite *job, struct status *st) {
    struct symdb *merged = symdb_new(st);
    bool ok = merged && take_sources(w, job, merged, st) && sort_items(w, st) &&
              (!w->items.len || sort_symbols(w, merged, st));
    symdb_free(merged);
    return ok;
}

/* Takes as many rows from `next` on as one partition should have. A block's partition that is
 * within the budget has shown that it fits. */
static bool sort_lone_source(struct rewriter *w, const struct rewrite *job, struct place *next,
                             struct status *st) {
    bool fits = job->sources->weight && job->sources->weight <= job->budget;
    struct strtab types = {0};
    struct listing some = {&types, 0, job->day, next, fits ? SIZE_MAX : head_heaviest_partition()};
    w->source_count = 1;
    bool ok = list_rows(w, some, st) && sort_items(w, st);
    strtab_release(&types);
    if (!ok || !w->items.len)
        return ok;
    if (mark_source(w, 0, 0, &w->lender, st))
        w->db = symdb_sort_some(w->lender.db, w->stacks->at, st);
    return w->db != NULL;
}

/* A block's stacks keep their order in the new one; a head's need sorting. */
static bool renumber(struct rewriter *w, const struct ids *stacks, struct status *st) {
    uint32_t *ids = w->scratch.entries.stacks.at, previous = 0;
    bool ascending = true;
    for (size_t i = 0; i < w->scratch.entries.stacks.len; previous = ids[i++]) {
        ids[i] = stacks->at[ids[i]];
        ascending &= !i || ids[i] > previous;
    }
    for (size_t i = 0; i < w->spans.len; i++) {
        uint32_t old = w->spans.at[i].stack;
        w->spans.at[i].stack = stacks->at[old];
        if (old && !w->spans.at[i].stack)
            return status_fail(st, STATUS_DATA_LOSS, "a span has a stack that no row has");
    }
    if (ascending)
        return true;
    if (!accumulator_fit(&w->scratch.accumulator, w->db->nodes.len, st))
        return false;
    for (size_t i = 0; i < w->scratch.entries.stacks.len; i++)
        accumulator_add(&w->scratch.accumulator, ids[i], w->scratch.entries.values.at[i]);
    return accumulator_drain(&w->scratch.accumulator, &w->scratch.entries, st);
}

static bool copy_row(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct rewriter *w = arg;
    uint32_t at = w->batch.at[i];
    const struct item *item = &w->items.at[at];
    const struct row *old = row_of(w, item);
    const struct ids *stacks = &w->stacks[item->source];
    struct row *row = &w->writer->rows.rows.at[at];
    *row = (struct row){.time = old->time, .duration = old->duration, .series = item->series};
    w->writer->ids.at[at] = w->sources[item->source].picked.ids.at[item->row];
    w->offsets.at[at - w->window_start] = w->window.len;
    return column_read(&old->column, bytes, (uint32_t)stacks->len, &w->scratch.entries, st) &&
           spans_read(str_bytes(bytes + old->column.size, old->span_size), (uint32_t)stacks->len,
                      old->column.total, &w->spans, st) &&
           renumber(w, stacks, st) &&
           row_write(&w->scratch.entries, &w->spans, &w->window, row, st);
}

/* With about the room that the items will need, as growing by steps would overshoot. */
static bool empty_window(struct rewriter *w, size_t first, size_t end, struct status *st) {
    size_t room = BITPACK_PADDING;
    for (size_t i = first; i < end; i++) {
        const struct row *row = row_of(w, &w->items.at[i]);
        room += (size_t)row->column.size + row->span_size + row->column.count;
    }
    w->window.len = 0;
    if (room >= w->window.cap)
        buf_release(&w->window);
    return buf_reserve(&w->window, room) || buf_ok(&w->window, st);
}

static bool write_window(struct rewriter *w, size_t first, size_t end, struct rollups *rollups,
                         struct status *st) {
    w->window_start = first;
    if (!empty_window(w, first, end, st) || !vec_resize(&w->offsets, end - first, st))
        return false;
    for (uint32_t source = 0; source < w->source_count; source++)
        if (!gather(w, source, first, end, st) || !visit_batch(w, source, copy_row, st))
            return false;
    if (!buf_reserve(&w->window, BITPACK_PADDING))
        return buf_ok(&w->window, st);
    for (size_t i = first; i < end; i++) {
        struct row *row = &w->writer->rows.rows.at[i];
        struct str bytes = {w->window.ptr + w->offsets.at[i - first],
                            (size_t)row->column.size + row->span_size};
        row->column.bytes = bytes.ptr;
        if (!rollups_add(rollups, row, st) ||
            !block_writer_add(w->writer, STREAM_ROWS, bytes, &row->column, st))
            return false;
    }
    bool ends_type = end == w->items.len || w->items.at[end].type != w->items.at[first].type;
    return rollups_end_window(rollups, ends_type, st);
}

static bool share_a_window(const struct item *a, const struct item *b) {
    return a->type == b->type && a->time / ROLLUP_WINDOW == b->time / ROLLUP_WINDOW;
}

static void release_rows(struct rewriter *w) {
    for (size_t i = 0; w->stacks && i < w->source_count; i++)
        vec_release(&w->stacks[i]);
    vec_release(&w->items);
    vec_release(&w->batch);
    vec_release(&w->columns);
    column_scratch_release(&w->scratch);
    vec_release(&w->spans);
    buf_release(&w->window);
    vec_release(&w->offsets);
}

static bool write_rows(struct rewriter *w, struct status *st) {
    struct rollups rollups;
    bool ok = rollups_init(&rollups, w->writer, (uint32_t)w->db->nodes.len, &w->scratch, st) &&
              vec_resize(&w->writer->rows.rows, w->items.len, st) &&
              vec_resize(&w->writer->ids, w->items.len, st);
    for (size_t first = 0, end = 0; ok && first < w->items.len; first = end) {
        while (end < w->items.len && share_a_window(&w->items.at[first], &w->items.at[end]))
            end++;
        ok = write_window(w, first, end, &rollups, st);
    }
    size_t weight = weigh_tables(w, w->db) + w->window.cap + rollups.most_held;
    rollups_release(&rollups);
    release_rows(w); /* encoding the tables needs the room */
    return ok && block_writer_end_part(w->writer, w->sources->partition->slice.service, w->db,
                                       weight, st);
}

static bool write_partition(struct block_writer *writer, struct rewrite *job, struct place *next,
                            struct status *st) {
    struct rewriter w = {.writer = writer, .sources = job->sources, .cancel = job->cancel};
    w.stacks = mem_array(job->count, sizeof *w.stacks, st);
    bool ok = w.stacks &&
              (next ? sort_lone_source(&w, job, next, st) : merge_tables(&w, job, st)) &&
              (!w.items.len || write_rows(&w, st));
    job->count = w.source_count;
    release_rows(&w);
    mem_free(w.stacks);
    symdb_free(w.db);
    symdb_ref_release(&w.lender);
    return ok;
}

bool rewrite_part(struct block_writer *writer, struct rewrite *job, struct status *st) {
    if (job->count != 1)
        return write_partition(writer, job, NULL, st);
    for (struct place next = {0}; next.series < job->sources->picked.series.len;)
        if (!write_partition(writer, job, &next, st))
            return false;
    return true;
}
