#include "source/pyroscope/read/slice.h"

#include "source/pyroscope/read/ahead.h"
#include "source/pyroscope/read/names.h"
#include "source/pyroscope/read/points.h"
#include "source/pyroscope/read/samples.h"
#include "source/pyroscope/read/sum.h"

/* As long as the id with which a name of the store's begins, so that the two cannot be confused. */
#define NAME_START "pyroscope slice:"

enum { BYTES_PER_SAMPLE = 3 };

static bool has_row_in_range(const struct portion *portion, struct opened *opened, uint32_t place,
                             bool *has, struct status *st) {
    struct time_range times = opened->series->index.at[place].times, range = portion->range;
    *has = time_range_has(range, times.min) || time_range_has(range, times.max);
    if (*has || !time_range_meets(range, times))
        return true;
    struct ids strips = {0};
    bool ok = opened_strips(opened, &(struct ids){&place, 1, 1}, &strips, st);
    for (size_t i = 0; ok && i < strips.len && !*has; i++) {
        const struct strip *strip = &opened->layout->at[strips.at[i]];
        const int64_t *rows = opened_times(opened, strip->group, st);
        if (!(ok = rows != NULL))
            break;
        size_t row =
            strip->first + times_seek(rows + strip->first, strip->end - strip->first, range.min);
        *has = row < strip->end && rows[row] <= range.max;
    }
    vec_release(&strips);
    return ok;
}

static bool own_series(const struct portion *portion, const struct selection *selection,
                       const struct series_visitor *visitor, struct status *st) {
    struct opened opened;
    struct ids found = {0};
    size_t kept = 0;
    bool ok = dataset_open_series(portion->dataset, &opened, st) &&
              portion_match(portion, selection, opened.series, &found, st);
    for (size_t i = 0; ok && i < found.len; i++) {
        bool has = portion_is_uncut(portion);
        ok = has || has_row_in_range(portion, &opened, found.at[i], &has, st);
        found.at[kept] = found.at[i];
        kept += has;
    }
    for (size_t i = 0; ok && i < kept; i++)
        ok = visitor->visit(visitor->arg, opened.series->index.at[found.at[i]].labels, st);
    vec_release(&found);
    dataset_close(&opened);
    return ok;
}

static bool tenant_series(const struct dataset *dataset, const struct trailer_index *of_tenant,
                          struct series_filter *filter, const struct series_visitor *visitor,
                          struct status *st) {
    struct cache_pin *pin;
    const struct dataset_series *series = dataset_tenant_series(dataset, of_tenant, &pin, st);
    if (!series)
        return false;
    const struct index *index = &series->index;
    uint32_t position = dataset->about->position;
    bool ok = true, takes;
    for (size_t i = index_seek(index, position);
         ok && i < index->len && index->at[i].number == position; i++)
        ok = series_filter_test(filter, index->at[i].labels, &takes, st) &&
             (!takes || visitor->visit(visitor->arg, index->at[i].labels, st));
    cache_unpin(pin);
    return ok;
}

/* A series whose rows all count elsewhere is listed there too, so none is left out here. */
static bool series(const struct slice *slice, const struct scan *scan,
                   const struct series_visitor *visitor, struct status *st) {
    const struct portion *portion = portion_of(slice);
    struct series_filter filter = {.selector = scan->selection->selector};
    const struct trailer_index *of_tenant =
        portion_is_uncut(portion) ? dataset_tenant_index(portion->dataset) : NULL;
    bool ok = of_tenant ? tenant_series(portion->dataset, of_tenant, &filter, visitor, st)
                        : own_series(portion, scan->selection, visitor, st);
    series_filter_release(&filter);
    return ok;
}

/* Samples are counted by the averages of their row groups, so that none is read. */
static bool usage(const struct slice *slice, const struct scan *scan, struct slice_usage *out,
                  struct status *st) {
    const struct dataset *dataset = portion_of(slice)->dataset;
    struct picks picks;
    bool ok = portion_pick(portion_of(slice), scan->selection, false, &picks, st);
    struct sample_share share = samples_estimate(&picks);
    *out = (struct slice_usage){.samples = (uint64_t)(share.entries + 0.5),
                                .entries = (uint64_t)(share.entries + 0.5),
                                .profile_bytes = (uint64_t)share.bytes,
                                .index_bytes = dataset_region(dataset, PART_INDEX).range.size};
    for (unsigned part = PART_SYMBOLS; part < PART_META; part++)
        out->symbol_bytes += dataset_region(dataset, part).range.size;
    for (size_t i = 0; i < picks.len; i++) {
        out->series += !i || picks.at[i].series != picks.at[i - 1].series;
        out->profiles += picks.at[i].end - picks.at[i].first;
    }
    picks_release(&picks);
    return ok;
}

static void encode(const struct slice *slice, struct buf *out) {
    const struct portion *portion = portion_of(slice);
    buf_str(out, STR(NAME_START));
    buf_add(out, &portion->dataset->object->id, sizeof(struct hash128));
    buf_varints(out, portion->dataset->about->position, portion->partition);
    buf_sized(out, slice->service);
    buf_zigzag(out, portion->range.min);
    buf_zigzag(out, portion->range.max);
    for (size_t i = 0; i < portion->rivals.len; i++)
        if (portion_has_rival(portion, i))
            buf_add(out, &portion->rivals.at[i]->object->id, sizeof(struct hash128));
}

bool is_portion_name(struct str bytes) {
    return str_has_prefix(bytes, STR(NAME_START));
}

bool portion_name_read(struct str bytes, struct portion_name *out, struct status *st) {
    struct cursor in = cursor_over(str_slice(bytes, STR(NAME_START).len, bytes.len));
    if (!is_portion_name(bytes) || !cursor_copy(&in, &out->object, sizeof out->object) ||
        !cursor_below(&in, UINT32_MAX, &out->position) || !cursor_varint(&in, &out->partition) ||
        !cursor_sized(&in, &out->service) || !cursor_zigzag(&in, &out->range.min) ||
        !cursor_zigzag(&in, &out->range.max) || in.left % sizeof(struct hash128))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the name of a slice is malformed");
    out->rivals = str_bytes(in.next, in.left);
    return true;
}

#define PORTION_ANSWERS \
    .series = series, .points = portion_points, .sum = portion_sum, \
    .sum_groups = portion_sum_groups, .sum_cells = portion_sum_cells, .symbols = portion_symbols, \
    .prefetch = portions_prefetch, .usage = usage

static const struct slice_ops for_peers_too = {PORTION_ANSWERS, .encode = encode},
                              for_here = {PORTION_ANSWERS};

static double length_of(struct time_range range) {
    return (double)range.max - (double)range.min + 1;
}

bool portion_add(struct portion portion, double share, struct slices *out, struct status *st) {
    const struct dataset *dataset = portion.dataset;
    const struct object *object = dataset->object;
    struct time_range times = time_range_overlap(dataset->about->times, portion.range);
    double bytes = (double)dataset_region(dataset, PART_TABLE).range.size * share;
    portion.slice = (struct slice){
        .ops = &for_peers_too,
        .tenant = dataset->about->tenant,
        .service = portion.slice.service,
        .id = {object->id, object->is_v1 ? portion.partition : dataset->about->position},
        .cache = dataset_cache(dataset),
        .samples = bytes / BYTES_PER_SAMPLE * length_of(times) / length_of(dataset->about->times),
        .is_recent = !object->is_v1 && !object->trailer.level,
        .knows_times = portion_is_uncut(&portion),
        .times = times};
    struct portion *copy = arena_new(&out->arena, struct portion, st);
    if (!copy || !arena_str(&out->arena, portion.slice.service, &portion.slice.service, st))
        return false;
    *copy = portion;
    return vec_push(out, &copy->slice, st);
}

void portion_yield_to(struct slice *slice, const struct snapshot *store) {
    slice->ops = &for_here;
    ((struct portion *)slice)->store = store;
}
