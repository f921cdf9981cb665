#include "querier/analysis/features.h"

#include <math.h>

#include "pkg/base/gcd.h"

#define LIGHTEST 0.0005   /* of the whole, for a feature */
#define LARGE_CALLER 0.02 /* of the whole */

#define MANY_SAMPLES 10000.0

struct finder {
    struct features *out;
    const struct layout *layout;
    uint64_t grain; /* the values' greatest common divisor */
    double breadths[LAYOUT_MOST_PATHS];
    double depths[LAYOUT_MOST_PATHS]; /* weighted by value */
};

static bool is_plumbing(struct str name) {
    static const char *const prefixes[] = {"runtime.", "runtime/", "sync.", "internal/",
                                           "time.Sleep"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (str_has_prefix(name, str_from(prefixes[i])))
            return true;
    return false;
}

static int compare_pairs(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    return a->self != b->self ? COMPARE(a->self, b->self) : COMPARE(a->path, b->path);
}

static bool add_pairs(struct finder *f, const struct tree *tree, const struct place *places,
                      uint32_t *depths, struct status *st) {
    struct features *out = f->out;
    struct numtab known = {0};
    uint32_t *is_named = depths + tree->count;
    for (uint32_t i = 0; i < tree->frame_count; i++)
        is_named[i] = !is_plumbing(tree->frames[i].name);
    bool ok = true;
    for (uint32_t i = 0, id; ok && i < tree->count; i++) {
        struct place place = places[i];
        depths[i] = i ? depths[tree->parent[i]] + is_named[tree->frame[i]] : 0;
        if (!tree->self[i] || place.path >= f->layout->path_count)
            continue;
        ok = cancel_poll(cancel_current(), i, st) &&
             numtab_intern(&known, numtab_pair(place.self, place.path), &id, st) &&
             (id < out->pairs.len || vec_push(&out->pairs, ((struct pair){place, 0}), st));
        if (ok)
            out->pairs.at[id].value += (double)tree->self[i];
        f->grain = gcd((uint64_t)tree->self[i], f->grain);
        f->depths[place.path] += (double)tree->self[i] * depths[i];
    }
    numtab_release(&known);
    return ok && cancel_sort(out->pairs.at, out->pairs.len, sizeof(struct pair), compare_pairs, st);
}

static void add_up_paths(const struct features *features, double *values) {
    for (uint32_t path = features->layout->path_count - 1; path > 0; path--)
        values[features->parents[path]] += values[path];
}

static void add_totals(struct finder *f) {
    struct features *out = f->out;
    const struct layout *layout = f->layout;
    for (size_t i = 0; i < layout->calls.len; i++) {
        uint32_t above = layout->paths.at[layout->calls.at[i] >> 32];
        if (layout->paths.at[i + 1] != above)
            out->parents[layout->paths.at[i + 1]] = above;
    }
    const struct pair *end = out->pairs.at + out->pairs.len;
    for (const struct pair *pair = out->pairs.at; pair < end; pair++) {
        out->totals[pair->place.path] += pair->value;
        out->totals[pair->place.self] += pair->value;
    }
    for (const struct pair *pair = out->pairs.at; pair < end; pair++)
        f->breadths[pair->place.path] += pair->value / sqrt(out->totals[pair->place.self]);
    add_up_paths(out, out->totals);
    add_up_paths(out, f->breadths);
    add_up_paths(out, f->depths);
}

static bool add_selves(struct finder *f, struct status *st) {
    const struct layout *layout = f->layout;
    for (size_t i = 0; i < layout->names.len; i++) {
        uint32_t column = layout->selves.at[i];
        struct feature feature = {layout->names.at[i],
                                  .is_plumbing = is_plumbing(layout->names.at[i]),
                                  .value = f->out->totals[column],
                                  .nearness = 1,
                                  .first_column = f->out->columns.len,
                                  .column_count = 1};
        if (column && column + 1 < layout->column_count &&
            !(vec_push(&f->out->columns, column, st) && vec_push(f->out, feature, st)))
            return false;
    }
    return true;
}

struct use { /* a node of the layout */
    uint32_t name, node, end, depth;
};

static int compare_uses(const void *left, const void *right) {
    const struct use *a = left, *b = right;
    return a->name != b->name ? COMPARE(a->name, b->name) : COMPARE(a->node, b->node);
}

/* By name, and in preorder. The root's comes last. */
static struct use *list_uses(const struct layout *layout, struct status *st) {
    uint32_t count = (uint32_t)layout->calls.len + 1;
    struct use *uses = mem_array(count, sizeof *uses, st);
    if (!uses)
        return NULL;
    uses[0].name = UINT32_MAX;
    for (uint32_t i = 1; i < count; i++) {
        uint32_t name = (uint32_t)layout->calls.at[i - 1];
        uint32_t depth = uses[layout->calls.at[i - 1] >> 32].depth;
        uses[i] = (struct use){name, i, i + 1, depth + !is_plumbing(layout->names.at[name])};
    }
    for (uint32_t i = count - 1; i > 0; i--) {
        struct use *parent = &uses[layout->calls.at[i - 1] >> 32];
        parent->end = uses[i].end > parent->end ? uses[i].end : parent->end;
    }
    if (cancel_sort(uses, count, sizeof *uses, compare_uses, st))
        return uses;
    mem_free(uses);
    return NULL;
}

static bool is_within(const struct features *features, uint32_t path, uint32_t above) {
    while (path > above)
        path = features->parents[path];
    return path == above;
}

/* Appends the columns of one function's outermost uses, and moves *next past all of them. */
static bool make_total(struct finder *f, const struct use **next, struct feature *out,
                       struct status *st) {
    struct features *features = f->out;
    uint32_t name = (*next)->name;
    *out = (struct feature){f->layout->names.at[name], .with_callees = true,
                            .first_column = features->columns.len};
    out->is_plumbing = is_plumbing(out->name);
    double breadth = 0, depths = 0;
    for (uint32_t end = 0, last = 0; (*next)->name == name; ++*next) {
        const struct use *use = *next;
        uint32_t path = f->layout->paths.at[use->node];
        if (use->node < end ||
            (out->column_count && (is_within(features, path, last) || path < last)))
            continue;
        if (!vec_push(&features->columns, path, st))
            return false;
        out->column_count++;
        out->value += features->totals[path];
        out->nearness += features->totals[path] * use->depth;
        depths += f->depths[path];
        breadth += f->breadths[path];
        end = use->end;
        last = path;
    }
    out->nearness = depths > 0 ? fmin(out->nearness / depths, 1) : 1;
    out->breadth = breadth / f->breadths[0];
    return true;
}

static bool is_better_name(const struct feature *a, const struct feature *b) {
    return a->is_plumbing != b->is_plumbing ? b->is_plumbing : a->nearness > b->nearness;
}

/* Of functions that have the same columns, as along a chain of calls, the deepest stands for all.
 */
static bool add_subtrees(struct finder *f, struct status *st) {
    struct features *out = f->out;
    struct use *uses = list_uses(f->layout, st);
    struct strtab known = {0};
    size_t first = out->len;
    bool ok = uses != NULL;
    for (const struct use *next = uses; ok && next->name != UINT32_MAX;) {
        struct feature feature;
        uint32_t id;
        ok = cancel_step(0, st) && make_total(f, &next, &feature, st) &&
             strtab_intern(&known,
                           str_bytes(out->columns.at + feature.first_column,
                                     feature.column_count * sizeof(uint32_t)),
                           &id, st);
        if (ok && first + id == out->len)
            ok = vec_push(out, feature, st);
        else if (ok && is_better_name(&feature, &out->at[first + id]))
            out->at[first + id] = feature;
    }
    strtab_release(&known);
    mem_free(uses);
    return ok;
}

/* Sets each path's own part of the feature, where a subtree counts at its top. */
static void find_uses(const struct features *features, const struct feature *feature, double *own) {
    memset(own, 0, features->layout->path_count * sizeof *own);
    const uint32_t *columns = features->columns.at + feature->first_column;
    for (size_t i = 0; feature->with_callees && i < feature->column_count; i++)
        own[columns[i]] = features->totals[columns[i]];
    if (feature->with_callees)
        return;
    struct pair key = {.place.self = (uint16_t)columns[0]};
    const struct pair *pairs = features->pairs.at;
    size_t i = vec_seek(pairs, features->pairs.len, sizeof key, &key, compare_pairs);
    for (; i < features->pairs.len && pairs[i].place.self == columns[0]; i++)
        own[pairs[i].place.path] = pairs[i].value;
}

static bool is_trunk(const struct finder *f, uint32_t path) {
    return f->breadths[path] > FEATURE_BROAD * f->breadths[0];
}

/* Whether the path can be the anchor of a feature of which it holds `within`. What it has besides
 * must be large, or its noise would drown the feature. Less is asked if the next caller up is most
 * of the program, since that one drifts with the mix of requests and is worse still. */
static bool is_anchor(const struct finder *f, uint32_t path, double within) {
    const struct features *features = f->out;
    double rest = features->totals[path] - within;
    if (!path)
        return rest > 0.001 * within;
    if (is_trunk(f, path))
        return rest >= 0.5 * within;
    double least = rest > MANY_SAMPLES * features->grain ? 0.25 : 1.5;
    return features->totals[path] >= LARGE_CALLER * features->totals[0] &&
           rest >= (is_trunk(f, features->parents[path]) ? least : 6) * within;
}

static bool add_anchors(struct finder *f, struct feature *feature, struct status *st) {
    struct features *out = f->out;
    double carried[LAYOUT_MOST_PATHS], within[LAYOUT_MOST_PATHS];
    find_uses(out, feature, carried);
    memcpy(within, carried, f->layout->path_count * sizeof *within);
    feature->first_anchor = out->anchors.len;
    for (uint32_t path = f->layout->path_count; path-- > 0;) {
        if (carried[path] > 0 && is_anchor(f, path, within[path])) {
            struct anchor anchor = {path, carried[path] / (out->totals[path] - within[path])};
            if (!vec_push(&out->anchors, anchor, st))
                return false;
            feature->anchor_count++;
            feature->exposure += is_trunk(f, path) ? carried[path] / feature->value : 0;
            feature->own_factor += anchor.factor * within[path] / feature->value;
            carried[path] = 0;
        }
        if (path) {
            carried[out->parents[path]] += carried[path];
            within[out->parents[path]] += within[path];
        }
    }
    return true;
}

static int compare_features(const void *left, const void *right) {
    const struct feature *a = left, *b = right;
    int order = COMPARE(b->value, a->value);
    if (!order)
        order = COMPARE(a->with_callees, b->with_callees);
    return order ? order : str_compare(a->name, b->name);
}

bool features_find(const struct tree *tree, const struct layout *layout, double most_grain,
                   struct features *out, struct status *st) {
    *out = (struct features){.layout = layout};
    struct finder f = {out, .layout = layout};
    struct place *places = layout_places(layout, tree, st);
    uint32_t *scratch = NULL;
    bool ok = places &&
              (scratch = mem_array((size_t)tree->count + tree->frame_count, sizeof *scratch, st)) &&
              add_pairs(&f, tree, places, scratch, st);
    mem_free(places);
    mem_free(scratch);
    if (!ok)
        return false;
    out->grain = fmin(fmax((double)f.grain, 1), most_grain);
    add_totals(&f);
    if (!add_selves(&f, st) || !add_subtrees(&f, st))
        return false;
    vec_sort(out->at, out->len, sizeof *out->at, compare_features);
    while (out->len && !(out->at[out->len - 1].value > LIGHTEST * out->totals[0]))
        out->len--;
    uint32_t ranks[2] = {0};
    for (struct feature *feature = out->at; feature < out->at + out->len; feature++) {
        feature->rank = ++ranks[feature->with_callees];
        if (feature->breadth < 2 * FEATURE_BROAD && !add_anchors(&f, feature, st))
            return false;
    }
    return true;
}

void features_release(struct features *features) {
    vec_release(features);
    vec_release(&features->columns);
    vec_release(&features->anchors);
    vec_release(&features->pairs);
}

void features_spread(const struct features *features, const struct feature *feature,
                     double parts[LAYOUT_MOST_COLUMNS]) {
    const struct layout *layout = features->layout;
    bool is_inside[LAYOUT_MOST_PATHS] = {0};
    const uint32_t *columns = features->columns.at + feature->first_column;
    for (size_t i = 0; feature->with_callees && i < feature->column_count; i++)
        is_inside[columns[i]] = true;
    for (uint32_t path = 1; path < layout->path_count; path++)
        is_inside[path] |= is_inside[features->parents[path]];
    memset(parts, 0, LAYOUT_MOST_COLUMNS * sizeof *parts);
    for (size_t i = 0; i < features->pairs.len; i++) {
        const struct pair *pair = &features->pairs.at[i];
        if (feature->with_callees ? is_inside[pair->place.path] : pair->place.self == columns[0]) {
            parts[pair->place.path] += pair->value / feature->value;
            parts[pair->place.self] += pair->value / feature->value;
        }
    }
    add_up_paths(features, parts);
}
