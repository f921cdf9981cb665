#include "source/pyroscope/read/ahead.h"

#include "source/pyroscope/read/names.h"
#include "source/pyroscope/read/samples.h"
#include "source/pyroscope/read/sum.h"

enum { FOOTER_GUESS = 64 << 10, BYTES_PER_DATASET = 256 << 10 };

enum stage { STAGE_INDEX, STAGE_LAYOUT, STAGE_COLUMNS, STAGES };

/* What will be read of one dataset. */
struct reading {
    const struct dataset *dataset;
    const struct portion *portion; /* with the selection, it tells the series; NULL takes all */
    const struct selection *selection;
    bool of_rows, tells_pieces;
    unsigned columns; /* a bit for each; of those of samples, the lists of pages */
};

static bool want_index(const struct reading *r, struct wants *wants, struct status *st) {
    const struct dataset *dataset = r->dataset;
    const struct trailer_index *of_tenant = NULL;
    if (!r->of_rows && portion_is_uncut(r->portion))
        of_tenant = dataset_tenant_index(dataset);
    if (of_tenant) {
        struct region whole = blob_whole(&dataset->object->blobs[0]);
        return dataset_keeps_tenant_series(dataset, of_tenant) ||
               wants_add(wants, &whole, of_tenant->range, st);
    }
    struct region index = dataset_region(dataset, PART_INDEX);
    struct region table = dataset_region(dataset, PART_TABLE);
    return (is_kept(dataset, KEPT_SERIES, 0) || wants_add_tail(wants, &index, UINT64_MAX, st)) &&
           (!r->of_rows || is_kept(dataset, KEPT_TABLE, 0) ||
            wants_add_tail(wants, &table, FOOTER_GUESS, st));
}

static bool want_layout(const struct dataset *dataset, struct wants *wants, struct status *st) {
    struct cache_pin *pin;
    const struct table *table = dataset_table(dataset, &pin, st);
    bool ok = table != NULL;
    for (uint32_t i = 0; ok && i < table->file->groups.len; i++) {
        struct row_group group = {dataset, table, i};
        ok = group_want_column(group, COLUMN_SERIES, wants, st) &&
             group_want_column(group, COLUMN_PARTITION, wants, st);
    }
    cache_unpin(pin);
    return ok;
}

static bool want_group(struct row_group group, unsigned columns, struct wants *wants,
                       struct status *st) {
    for (unsigned column = 0; column < COLUMNS; column++)
        if (columns >> column & 1 &&
            !(column < COLUMN_STACK ? group_want_column : group_want_page_list)(group, column,
                                                                                wants, st))
            return false;
    return true;
}

static bool want_columns(const struct reading *r, struct opened *opened, const struct ids *series,
                         struct wants *wants, struct status *st) {
    struct ids strips = {0};
    unsigned columns = r->columns;
    if (r->tells_pieces && opened->series->is_uneven && !r->dataset->object->is_v1)
        columns |= 1 << COLUMN_ID;
    bool ok = opened_strips(opened, series, &strips, st);
    for (uint32_t i = 0, last = UINT32_MAX; ok && i < strips.len; i++) {
        uint32_t group = opened->layout->at[strips.at[i]].group;
        ok = group == last || want_group(opened_group(opened, group), columns, wants, st);
        last = group;
    }
    vec_release(&strips);
    return ok;
}

static bool want_stage(const struct reading *r, enum stage stage, struct wants *wants,
                       struct status *st) {
    static const struct selector all;
    if (stage == STAGE_INDEX)
        return want_index(r, wants, st);
    if (!r->of_rows || (stage == STAGE_LAYOUT ? is_kept(r->dataset, KEPT_LAYOUT, 0) : !r->columns))
        return true;
    struct opened opened;
    struct ids series = {0};
    bool ok = dataset_open_series(r->dataset, &opened, st) &&
              (r->portion ? portion_match(r->portion, r->selection, opened.series, &series, st)
                          : dataset_series_match(opened.series, &all, NULL, &series, st));
    if (ok && series.len)
        ok = stage == STAGE_LAYOUT ? want_layout(r->dataset, wants, st)
                                   : want_columns(r, &opened, &series, wants, st);
    if (ok && series.len && r->portion && r->columns >> COLUMN_STACK)
        ok = portion_want_directory(r->portion, wants, st);
    vec_release(&series);
    dataset_close(&opened);
    return ok || prefetch_forgives(st);
}

static const struct origin *origin_of(const struct dataset *dataset) {
    return dataset->object->blobs[0].origin;
}

/* About what the stages fetch of a dataset. A small one shares its chunks with its neighbours. */
static uint64_t least_bytes(const struct dataset *dataset) {
    uint64_t table = dataset_region(dataset, PART_TABLE).range.size;
    uint64_t rest = table + dataset_region(dataset, PART_SYMBOLS).range.size;
    return dataset_region(dataset, PART_INDEX).range.size + table / 64 +
           (rest < BYTES_PER_DATASET ? rest : BYTES_PER_DATASET);
}

bool datasets_prefetch(const struct dataset *const *datasets, size_t count, bool with_times,
                       size_t *covered, struct cache_pins *pins, struct status *st) {
    const struct origin *origin = origin_of(datasets[0]);
    uint64_t bytes = 0;
    for (*covered = 0; *covered < count && bytes < origin_window(origin) / 2; ++*covered)
        bytes += least_bytes(datasets[*covered]);
    struct wants wants = {0};
    bool ok = true;
    for (enum stage stage = 0; ok && stage < STAGES && bucket_is_remote(origin->bucket); stage++) {
        for (size_t i = 0; ok && i < *covered; i++) {
            struct reading r = {datasets[i], .of_rows = true,
                                .columns = with_times ? 1 << COLUMN_TIME : 0};
            ok = want_stage(&r, stage, &wants, st);
        }
        ok = ok && wants_fetch(&wants, pins, st);
    }
    vec_release(&wants);
    return ok;
}

static bool reads_spans(const struct selection *selection, unsigned needs) {
    return (needs & NEED_SPANS) || (needs && selection_names_spans(selection));
}

static bool reads_samples(const struct selection *selection, unsigned needs) {
    return (needs & (NEED_SAMPLES | NEED_SUM | NEED_GROUP_SUMS)) || reads_spans(selection, needs);
}

static struct reading reading_of(const struct portion *portion, const struct selection *selection,
                                 unsigned needs) {
    const struct time_range all = portion->dataset->about->times;
    struct reading r = {portion->dataset, portion, selection, .columns = 1 << COLUMN_TIME};
    r.of_rows = needs || (all.min < portion->range.min && portion->range.max < all.max);
    r.tells_pieces = (needs & NEED_POINTS) || selection->weights;
    if (needs & NEED_POINTS)
        r.columns |= 1 << COLUMN_TOTAL | 1 << COLUMN_DURATION;
    if ((needs & NEED_IDS) || selection->profile_id_count)
        r.columns |= 1 << COLUMN_ID;
    if (reads_samples(selection, needs))
        r.columns |= 1 << COLUMN_STACK | 1 << COLUMN_VALUE;
    if (reads_spans(selection, needs))
        r.columns |= 1 << COLUMN_SPAN | 1 << COLUMN_TRACE;
    return r;
}

static bool want_portion(const struct prefetch *request, const struct portion *portion,
                         enum stage stage, struct wants *wants, struct status *st) {
    struct reading r = reading_of(portion, request->scan->selection, request->needs);
    bool ok = want_stage(&r, stage, wants, st);
    r.columns = 1 << COLUMN_TIME;
    for (size_t i = 0; ok && request->needs && i < portion->rivals.len; i++) {
        r.dataset = portion->rivals.at[i];
        ok = !portion_has_rival(portion, i) || want_stage(&r, stage, wants, st);
    }
    return ok;
}

static bool want_samples(const struct prefetch *request, const struct portion *portion,
                         uint64_t most, struct wants *wants, struct status *st) {
    const struct selection *selection = request->scan->selection;
    unsigned needs = request->needs;
    struct picks picks = {0};
    bool ok = !request->refine || request->refine(request->arg, &portion->slice, &needs, st);
    bool sums = needs & (NEED_SUM | NEED_GROUP_SUMS), with_spans = reads_spans(selection, needs);
    ok = ok && portion_pick(portion, selection, sums, &picks, st);
    if (ok && picks.len && (needs & NEED_SYMBOLS))
        ok = portion_want_symbols(portion, wants, st);
    if (ok && picks.len &&
        (with_spans || (needs & (NEED_SAMPLES | NEED_GROUP_SUMS)) || !picks_sum_is_kept(&picks)))
        ok = samples_want(&picks, with_spans, most, wants, st);
    picks_release(&picks);
    return ok || prefetch_forgives(st);
}

/* A block of v1 has many portions, and was opened to list them. */
static uint64_t least_of_portion(const struct dataset *dataset, unsigned needs) {
    if (dataset->object->is_v1)
        return needs ? BYTES_PER_DATASET : 0;
    return needs ? least_bytes(dataset) : dataset_region(dataset, PART_INDEX).range.size;
}

bool portions_prefetch(const struct prefetch *request, size_t *covered, struct cache_pins *pins,
                       struct status *st) {
    const struct origin *origin = origin_of(portion_of(request->slices[0])->dataset);
    uint64_t window = origin_window(origin), bytes = 0;
    *covered = request->count;
    if (!bucket_is_remote(origin->bucket))
        return true;
    size_t count = 0;
    for (; count < request->count && bytes < window / 2; count++)
        bytes += least_of_portion(portion_of(request->slices[count])->dataset, request->needs);
    *covered = count;
    struct wants wants = {0};
    bool ok = true;
    for (enum stage stage = 0; ok && stage < STAGES; stage++) {
        for (size_t i = 0; ok && i < count; i++)
            ok = want_portion(request, portion_of(request->slices[i]), stage, &wants, st);
        ok = ok && wants_fetch(&wants, pins, st);
    }
    if (ok && reads_samples(request->scan->selection, request->needs)) {
        wants.bytes = 0;
        for (*covered = 0; ok && *covered < count && wants.bytes < window / 2; ++*covered)
            ok = want_samples(request, portion_of(request->slices[*covered]), window / 2, &wants,
                              st);
        ok = ok && wants_fetch(&wants, pins, st);
    }
    vec_release(&wants);
    return ok;
}
