/* Each sample gets a series, by its labels, and then a group,
 * by its series and time; a group gives a row for each sample type. Labels are handled as strings
 * only once for each distinct list of them. */
#include "ingest/rows.h"

#include "ingest/netting.h"
#include "ingest/series.h"
#include "ingest/spend.h"
#include "pkg/base/clock.h"
#include "pkg/model/profile_type.h"

struct group {
    uint32_t series;
    uint32_t first, count; /* in the sorted list of samples */
    uint32_t moment;       /* its time's number */
    int64_t time;
};

struct grouping {
    struct prepared *item;

    VEC(struct profile_label) list; /* the labels of the sample in hand, but for span and trace */
    uint8_t *verdicts;              /* of each string as a label's name, if there are rules */
    struct strtab lists;            /* such lists, as bytes */
    struct ids series_of_list;
    struct buf key;
    struct strtab keys; /* of the series, spelled out */
    VEC(struct labels) series;
    struct arena scratch; /* for what no row points to */

    struct numtab times, series_and_times;
    VEC(struct group) groups;
};

/* The series of `list`. Lists that differ may still give one series. */
static bool find_series(struct grouping *g, uint32_t *series, struct status *st) {
    uint32_t list;
    if (!strtab_intern(&g->lists, str_bytes(g->list.at, g->list.len * sizeof *g->list.at), &list,
                       st))
        return false;
    if (list < g->series_of_list.len) {
        *series = g->series_of_list.at[list];
        return true;
    }
    struct labels labels;
    if (!series_sample_labels(g->item, g->list.at, g->list.len, &g->scratch, &labels, st))
        return false;
    g->key.len = 0;
    for (size_t i = 0; i < labels.len; i++) {
        buf_sized(&g->key, labels.at[i].name);
        buf_sized(&g->key, labels.at[i].value);
    }
    if (!buf_ok(&g->key, st) || !strtab_intern(&g->keys, buf_view(&g->key), series, st))
        return false;
    if (*series == g->series.len && !vec_push(&g->series, labels, st))
        return false;
    return vec_push(&g->series_of_list, *series, st);
}

enum { NAME_UNCHECKED, NAME_KEPT, NAME_DROPPED };

static bool is_dropped(struct grouping *g, uint32_t name) {
    if (!g->verdicts[name]) {
        bool drops = label_rules_drop(g->item->rules, profile_str(g->item->profile, name));
        g->verdicts[name] = drops ? NAME_DROPPED : NAME_KEPT;
    }
    return g->verdicts[name] == NAME_DROPPED;
}

/* Fills `list` and `span`. An ID that is not well formed counts as none. */
static bool split_labels(struct grouping *g, const struct sample *sample, struct span *span,
                         struct status *st) {
    const struct profile *profile = g->item->profile;
    *span = (struct span){0};
    g->list.len = 0;
    for (uint32_t i = 0; i < sample->label_count; i++) {
        struct profile_label label = profile->labels.at[sample->first_label + i];
        if (g->verdicts && is_dropped(g, label.name))
            continue;
        struct str name = profile_str(profile, label.name);
        struct str value = profile_str(profile, label.value);
        struct span parsed;
        if (str_equal(name, STR("span_id")) || str_equal(name, STR("profile_id"))) {
            if (str_unhex(value, parsed.id.bytes, sizeof parsed.id.bytes))
                span->id = parsed.id;
        } else if (str_equal(name, STR("trace_id"))) {
            if (str_unhex(value, parsed.trace.bytes, sizeof parsed.trace.bytes))
                span->trace = parsed.trace;
        } else if (!vec_push(&g->list, label, st)) {
            return false;
        }
    }
    return true;
}

static bool keep_span(struct prepared *item, uint32_t sample, const struct span *span,
                      struct status *st) {
    static const struct span none;
    if (!memcmp(span, &none, sizeof none))
        return true;
    if (!item->spans)
        item->spans = arena_array(&item->arena, item->profile->samples.len, sizeof *span, st);
    if (item->spans)
        item->spans[sample] = *span;
    return item->spans != NULL;
}

static bool find_group(struct grouping *g, uint32_t series, uint32_t sample, uint32_t *group,
                       struct status *st) {
    const struct profile *profile = g->item->profile;
    struct group added = {.series = series, .time = profile->time};
    *group = series;
    if (profile->offsets.len) {
        added.time += profile->offsets.at[sample]; /* checked, with the time window */
        added.time -= added.time % CLOCK_MILLISECOND;
        if (!numtab_intern(&g->times, (uint64_t)added.time, &added.moment, st) ||
            !numtab_intern(&g->series_and_times, numtab_pair(series, added.moment), group, st))
            return false;
    }
    return *group < g->groups.len || vec_push(&g->groups, added, st);
}

static bool assign_groups(struct grouping *g, const uint32_t *samples, size_t count,
                          uint32_t *group_of, struct status *st) {
    const struct profile *profile = g->item->profile;
    const struct sample *previous = NULL;
    struct span span = {0};
    uint32_t series = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &profile->samples.at[samples[i]];
        bool same = previous && sample->label_count == previous->label_count &&
                    (!sample->label_count || sample->first_label == previous->first_label);
        if (!same) {
            if (!split_labels(g, sample, &span, st) || !find_series(g, &series, st))
                return false;
        }
        if (!keep_span(g->item, samples[i], &span, st) ||
            !find_group(g, series, samples[i], &group_of[i], st))
            return false;
        g->groups.at[group_of[i]].count++;
        previous = sample;
    }
    return true;
}

/* A counting sort by group. */
static const uint32_t *sort_samples(struct grouping *g, const uint32_t *samples, size_t count,
                                    struct status *st) {
    const struct profile *profile = g->item->profile;
    if (!count)
        return samples;
    if (!profile->labels.len && !profile->offsets.len) {
        uint32_t only;
        if (!assign_groups(g, samples, 1, &only, st))
            return NULL;
        g->groups.at[only].count = (uint32_t)count;
        return samples;
    }
    uint32_t *group_of = arena_array(&g->item->arena, count, sizeof *group_of, st);
    uint32_t *sorted = group_of ? arena_array(&g->item->arena, count, sizeof *sorted, st) : NULL;
    if (!sorted || !assign_groups(g, samples, count, group_of, st))
        return NULL;
    uint32_t end = 0;
    for (size_t i = 0; i < g->groups.len; i++)
        g->groups.at[i].first = end += g->groups.at[i].count;
    for (size_t i = count; i--;)
        sorted[--g->groups.at[group_of[i]].first] = samples[i];
    return sorted;
}

static bool net_groups(struct grouping *g, const uint32_t *sorted, struct status *st) {
    struct netting netting = {0};
    bool ok = netting_init(&netting, g->item, st);
    for (size_t i = 0; ok && i < g->groups.len; i++)
        ok = netting_run(&netting, sorted + g->groups.at[i].first, g->groups.at[i].count, st);
    netting_release(&netting);
    return ok;
}

static bool has_value(const struct profile *profile, const struct store_row *row) {
    for (size_t i = 0; i < row->sample_count; i++)
        if (profile->values.at[row->samples[i] * profile->types.len + row->type] > 0)
            return true;
    return false;
}

static int64_t row_duration(const struct profile *profile) {
    return profile->offsets.len || profile->duration < 0 ? 0 : profile->duration;
}

static bool add_row(struct prepared *item, struct store_row row, struct status *st) {
    return spend_on_labels(item, row.labels, st) && vec_push(&item->rows, row, st);
}

/* What a type has at one time. */
enum { HAS_ROW = 1, HAS_OWN_ROW = 2 };

static size_t count_moments(const struct grouping *g) {
    return g->times.len ? g->times.len : 1;
}

/* The series without sample labels tells when the instance was there, so it gets an empty row at
 * each time at which only other series have a row. A type that got no row at all gets an empty one
 * too, as a measurement of zero. */
static bool add_empty_rows(struct grouping *g, size_t type, uint8_t *has, struct labels *own,
                           struct status *st) {
    struct prepared *item = g->item;
    struct store_row row = {.type = item->types.at[type], .duration = row_duration(item->profile)};
    bool any = false;
    for (size_t i = 0; i < count_moments(g); i++)
        any |= has[i] != 0;
    has[0] |= any ? 0 : HAS_ROW;
    for (size_t i = 0; i < count_moments(g); i++) {
        if (has[i] != HAS_ROW)
            continue;
        row.time = g->times.len ? (int64_t)g->times.at[i] : item->profile->time;
        if ((!own->len && !series_sample_labels(item, NULL, 0, &g->scratch, own, st)) ||
            (!row.labels.len && !series_type_labels(item, *own, row.type, &row.labels, st)) ||
            !add_row(item, row, st))
            return false;
    }
    return true;
}

static bool add_rows(struct grouping *g, const uint32_t *sorted, struct status *st) {
    struct prepared *item = g->item;
    const struct profile *profile = item->profile;
    size_t types = item->types.len;
    struct labels *typed = arena_array(&g->scratch, g->series.len * types, sizeof *typed, st);
    size_t moments = count_moments(g);
    uint8_t *has = typed ? arena_array(&g->scratch, types * moments, sizeof *has, st) : NULL;
    if (!has)
        return false;
    for (size_t i = 0; i < g->groups.len; i++) {
        const struct group *group = &g->groups.at[i];
        struct store_row row = {.time = group->time,
                                .duration = row_duration(profile),
                                .samples = sorted + group->first,
                                .sample_count = group->count};
        bool is_own = !labels_get(g->series.at[group->series], STR(LABEL_SAMPLE_LABELS)).len;
        for (size_t type = 0; type < types; type++) {
            row.type = item->types.at[type];
            if (!has_value(profile, &row))
                continue;
            struct labels *labels = &typed[group->series * types + type];
            if (!labels->len &&
                !series_type_labels(item, g->series.at[group->series], row.type, labels, st))
                return false;
            row.labels = *labels;
            has[type * moments + group->moment] |= is_own ? HAS_ROW | HAS_OWN_ROW : HAS_ROW;
            if (!add_row(item, row, st))
                return false;
        }
    }
    struct labels own = {0};
    for (size_t type = 0; type < types; type++)
        if (!add_empty_rows(g, type, has + type * moments, &own, st))
            return false;
    return true;
}

/* A snapshot, such as a heap in use, describes one moment, even if its samples have times of their
 * own. So it is stored whole, at the time of its last sample. */
static void keep_snapshot_whole(struct prepared *item) {
    struct profile *profile = item->profile;
    struct str name = labels_get(item->labels, STR(LABEL_NAME));
    if (!profile->offsets.len || item->ingester->splits_snapshots)
        return;
    for (size_t i = 0; i < item->types.len; i++) {
        struct profile_type type = profile_type_of(profile, item->types.at[i], name);
        if (!profile_type_is_level(&type))
            return;
    }
    int64_t last = profile->offsets.at[0];
    for (size_t i = 1; i < profile->offsets.len; i++)
        last = profile->offsets.at[i] > last ? profile->offsets.at[i] : last;
    profile->time += last;
    profile->duration = 0;
    profile->offsets.len = 0;
}

bool rows_build(struct prepared *item, const uint32_t *samples, size_t count, bool negative,
                struct status *st) {
    struct grouping g = {.item = item};
    if (item->rules && !(g.verdicts = arena_array(&g.scratch, item->profile->strings.len, 1, st)))
        return false;
    keep_snapshot_whole(item);
    const uint32_t *sorted = sort_samples(&g, samples, count, st);
    bool ok = sorted && (!negative || net_groups(&g, sorted, st)) && add_rows(&g, sorted, st);
    vec_release(&g.list);
    strtab_release(&g.lists);
    vec_release(&g.series_of_list);
    buf_release(&g.key);
    strtab_release(&g.keys);
    vec_release(&g.series);
    arena_release(&g.scratch);
    numtab_release(&g.times);
    numtab_release(&g.series_and_times);
    vec_release(&g.groups);
    return ok;
}
