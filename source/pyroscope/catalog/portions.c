#include "source/pyroscope/catalog/portions.h"

#include "pkg/base/size.h"
#include "source/pyroscope/read/ahead.h"
#include "source/pyroscope/read/layout.h"
#include "source/pyroscope/read/slice.h"

struct lister {
    const struct selection *selection;
    struct time_range range;
    struct slices *out;
    VEC(const struct dataset *) blocks; /* of v1 that are selected, in the order of the holdings */
};

static bool accepts_any(const struct matcher *matcher, const struct str *values, size_t count,
                        bool *accepts, struct status *st) {
    *accepts = !count;
    for (size_t i = 0; i < count && !*accepts; i++)
        if (!matcher_test(matcher, values[i], accepts, st))
            return false;
    return true;
}

static bool takes_dataset(const struct lister *l, const struct trailer_dataset *about, bool *takes,
                          struct status *st) {
    const struct selector *selector = l->selection->selector;
    bool ok = true;
    *takes = time_range_meets(about->times, l->range) &&
             selection_has_tenant(l->selection, about->tenant);
    for (size_t i = 0; ok && *takes && i < selector->len; i++) {
        const struct matcher *matcher = &selector->at[i];
        if (str_equal(matcher->name, STR(LABEL_SERVICE)))
            ok = matcher_test(matcher, about->service, takes, st);
        else if (str_equal(matcher->name, STR(LABEL_PROFILE_TYPE)))
            ok = accepts_any(matcher, about->types, about->type_count, takes, st);
    }
    return ok;
}

/* Of the first `count` blocks, those that can share a row with the object. */
static bool find_rivals(const struct lister *l, size_t count, const struct object *object,
                        struct rivals *out, struct status *st) {
    struct time_range times = time_range_overlap(object->times, l->range);
    const struct dataset **rivals = NULL;
    *out = (struct rivals){0};
    for (size_t i = 0; i < count; i++) {
        if (!time_range_meets(l->blocks.at[i]->about->times, times))
            continue;
        if (!rivals && !(rivals = arena_array(&l->out->arena, count - i, sizeof *rivals, st)))
            return false;
        rivals[out->len++] = l->blocks.at[i];
    }
    out->at = rivals;
    return true;
}

static bool add_v2(const struct lister *l, const struct holding *holding, struct status *st) {
    const struct object *object = holding->object;
    struct portion portion = {.range = l->range};
    if (!find_rivals(l, l->blocks.len, object, &portion.rivals, st))
        return false;
    for (size_t i = 0; i < object->datasets.len; i++) {
        const struct standing *standing = &holding->standings[i];
        bool takes = false;
        portion.dataset = &object->datasets.at[i];
        portion.slice.service = portion.dataset->about->service;
        if (standing->is_live && !takes_dataset(l, portion.dataset->about, &takes, st))
            return false;
        if (takes && standing->doubt) {
            *st = *standing->doubt;
            return false;
        }
        if (takes && !portion_add(portion, 1, l->out, st))
            return false;
    }
    return true;
}

/* The selected rows that a block of v1 has of one service in one partition. */
struct cell {
    uint64_t partition;
    struct str service;
    uint64_t rows;
};

static int compare_cells(const void *left, const void *right) {
    const struct cell *a = left, *b = right;
    int order = str_compare(a->service, b->service);
    return order ? order : COMPARE(a->partition, b->partition);
}

struct cells {
    VEC_OF(struct cell);
};

static bool find_cells(const struct lister *l, struct opened *opened, struct cells *cells,
                       struct status *st) {
    const struct selector *selector = l->selection->selector;
    struct ids series = {0}, strips = {0};
    bool ok = dataset_series_match(opened->series, selector,
                                   selector_named(selector, STR(LABEL_SERVICE)), &series, st) &&
              opened_strips(opened, &series, &strips, st) && vec_resize(cells, strips.len, st);
    for (size_t i = 0; ok && i < strips.len; i++) {
        const struct strip *strip = &opened->layout->at[strips.at[i]];
        struct labels labels = opened->series->index.at[strip->series].labels;
        cells->at[i] = (struct cell){strip->partition, labels_get(labels, STR(LABEL_SERVICE)),
                                     strip->end - strip->first};
    }
    vec_release(&series);
    vec_release(&strips);
    return ok && cancel_sort(cells->at, cells->len, sizeof *cells->at, compare_cells, st);
}

static bool add_v1(const struct lister *l, size_t place, struct status *st) {
    struct portion portion = {.dataset = l->blocks.at[place], .range = l->range};
    struct opened opened;
    struct cells cells = {0};
    bool ok = dataset_open(portion.dataset, &opened, st) && find_cells(l, &opened, &cells, st) &&
              find_rivals(l, place, portion.dataset->object, &portion.rivals, st);
    for (size_t first = 0, end = 0; ok && first < cells.len; first = end) {
        uint64_t rows = 0;
        while (end < cells.len && !compare_cells(&cells.at[first], &cells.at[end]))
            rows += cells.at[end++].rows;
        portion.partition = cells.at[first].partition;
        portion.slice.service = cells.at[first].service;
        ok = portion_add(portion, (double)rows / (double)opened.layout->rows, l->out, st);
    }
    vec_release(&cells);
    dataset_close(&opened);
    return ok;
}

static bool add_blocks(const struct lister *l, struct status *st) {
    bool ok = true;
    for (size_t first = 0, covered; ok && first < l->blocks.len; first += covered) {
        struct cache_pins pins = {0};
        ok = datasets_prefetch(l->blocks.at + first, l->blocks.len - first, false, &covered, &pins,
                               st);
        for (size_t i = first; ok && i < first + covered; i++)
            ok = add_v1(l, i, st);
        cache_pins_release(&pins);
    }
    return ok;
}

static bool add_holding(struct lister *l, const struct holding *holding, struct status *st) {
    const struct object *object = holding->object;
    if (!time_range_meets(object->times, l->range) ||
        (object->tenant.len && !selection_has_tenant(l->selection, object->tenant)))
        return true;
    if (object->fault) {
        *st = *object->fault;
        return false;
    }
    return cancel_step(object->datasets.len * CANCEL_STEP, st) &&
           (object->is_v1 ? vec_push(&l->blocks, &object->datasets.at[0], st)
                          : add_v2(l, holding, st));
}

bool portions_list(const struct snapshot *snapshot, const struct selection *selection,
                   struct slices *out, struct status *st) {
    const struct holdings *holdings = (const struct holdings *)snapshot;
    struct lister l = {selection, {selection->start, selection->end}, .out = out};
    bool ok = true;
    for (size_t i = 0; ok && i < holdings->live.len; i++)
        ok = add_holding(&l, &holdings->live.at[i], st);
    ok = ok && add_blocks(&l, st);
    vec_release(&l.blocks);
    return ok;
}

static const struct dataset *find_dataset(const struct holdings *holdings, const struct hash128 *id,
                                          uint32_t position, const struct selection *selection,
                                          struct status *st) {
    const struct object *object = objects_find(&holdings->objects, id);
    if (!object) {
        status_set(st, STATUS_STALE, "an object of Pyroscope's is not listed here");
        return NULL;
    }
    size_t at = size_min(position + (size_t)1, object->datasets.len);
    while (at && object->datasets.at[at - 1].about->position > position)
        at--;
    const struct dataset *dataset = at ? &object->datasets.at[at - 1] : NULL;
    if (dataset && dataset->about->position == position &&
        selection_has_tenant(selection, dataset->about->tenant))
        return dataset;
    status_set(st, STATUS_INVALID_ARGUMENT, "the tenant has no such slice");
    return NULL;
}

static bool decode_one(const struct holdings *holdings, struct str bytes,
                       const struct selection *selection, struct slices *out, struct status *st) {
    struct portion_name name;
    if (!portion_name_read(bytes, &name, st))
        return false;
    const struct hash128 *ids = (const struct hash128 *)name.rivals.ptr;
    size_t count = name.rivals.len / sizeof *ids;
    const struct dataset **rivals = arena_array(&out->arena, count, sizeof *rivals, st);
    struct portion portion = {.slice.service = name.service,
                              .partition = name.partition,
                              .range = name.range,
                              .rivals = {rivals, count}};
    bool ok = rivals && (portion.dataset =
                             find_dataset(holdings, &name.object, name.position, selection, st));
    for (size_t i = 0; ok && i < count; i++)
        ok = (rivals[i] = find_dataset(holdings, &ids[i], 0, selection, st)) != NULL;
    if (ok && !portion.dataset->object->is_v1 && portion.partition)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the tenant has no such slice");
    return ok && portion_add(portion, 1, out, st);
}

bool portions_decode(const struct holdings *holdings, const struct str *names, size_t count,
                     const struct selection *selection, struct slices *out, struct status *st) {
    for (size_t i = 0; i < count; i++)
        if (!decode_one(holdings, names[i], selection, out, st))
            return false;
    return true;
}
