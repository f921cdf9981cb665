#include "querier/service/samples.h"

#include "querier/graph/reshape.h"
#include "querier/graph/trim.h"

static struct tree *read_view(const struct context *context, const struct query *query,
                              enum tree_detail detail, struct status *st) {
    struct tree *tree =
        read_tree(context->reader, &query->selection, view_detail(query->view, detail), st);
    if (tree && !view_apply(query->view, &tree, detail, context->cancel, st)) {
        tree_free(tree);
        return NULL;
    }
    return tree;
}

struct sides {
    const struct context *context;
    enum tree_detail detail;
    const struct query *queries[2];
    struct tree *trees[2];
};

static bool read_side(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct sides *sides = arg;
    sides->trees[i] = read_view(sides->context, sides->queries[i], sides->detail, st);
    return sides->trees[i];
}

static struct tree *read_joined(const struct context *context, const struct comparison *comparison,
                                enum tree_detail detail, struct status *st) {
    struct sides sides = {context, detail, {&comparison->current, &comparison->baseline}, {0}};
    struct tree *joined = NULL;
    if (pool_for(context->reader->querier->pool, 2, read_side, &sides, st))
        joined = tree_join(sides.trees[0], sides.trees[1], st);
    tree_free(sides.trees[0]);
    tree_free(sides.trees[1]);
    return joined;
}

struct tree *samples_tree(const struct context *context, const struct comparison *comparison,
                          enum tree_detail detail, struct status *st) {
    const struct query *query = &comparison->current;
    if (comparison->has_baseline)
        return read_joined(context, comparison, detail, st);
    if (!query->go_pgo)
        return read_view(context, query, detail, st);
    struct profile *profile = samples_profile(context, query, 0, st);
    struct tree *tree =
        profile ? reshape_to_tree(profile, TREE_BY_NAME, context->cancel, st) : NULL;
    profile_free(profile);
    return tree;
}

/* A view works on frames, so its profile has lost addresses and inlining. */
static struct profile *read_view_profile(const struct context *context, const struct query *query,
                                         struct status *st) {
    struct tree *tree = read_view(context, query, TREE_BY_LINE, st);
    struct profile *profile = tree ? reshape_to_profile(tree, context->cancel, st) : NULL;
    tree_free(tree);
    return profile;
}

static bool trim(struct profile **profile, const struct query *query, int64_t max_nodes,
                 const struct cancel *cancel, struct status *st) {
    struct trim_options options = {.max_nodes = max_nodes};
    if (!query->has_stack_view) { /* a view has applied it already */
        options.call_site = query->view_options.call_site;
        options.call_site_len = query->view_options.call_site_len;
    }
    if ((options.call_site_len || max_nodes > 0) && !trim_profile(profile, &options, cancel, st))
        return false;
    if (!query->go_pgo)
        return true;
    options = (struct trim_options){.go_pgo = true,
                                    .keep_locations = query->go_pgo->keep_locations,
                                    .aggregate_callees = query->go_pgo->aggregate_callees};
    return trim_profile(profile, &options, cancel, st);
}

/* Merged profiles have no one period. These are the figures that Pyroscope's clients get. */
static int64_t usual_period(struct str name) {
    if (str_is(name, "process_cpu"))
        return CLOCK_SECOND;
    return str_is(name, "memory") ? 512 * 1024 : 1;
}

static bool describe(struct profile *profile, const struct query *query, struct status *st) {
    if (!profile_set_type(profile, &query->type, st))
        return false;
    profile->period = usual_period(query->type.name);
    profile->time = query->selection.end;
    return true;
}

struct profile *samples_profile(const struct context *context, const struct query *query,
                                int64_t max_nodes, struct status *st) {
    if (query->go_pgo && max_nodes > 0) {
        status_set(st, STATUS_INVALID_ARGUMENT, "max_nodes cannot be combined with go_pgo");
        return NULL;
    }
    struct profile *profile = query->has_stack_view
                                  ? read_view_profile(context, query, st)
                                  : read_profile(context->reader, &query->selection, st);
    if (profile && trim(&profile, query, max_nodes, context->cancel, st) &&
        describe(profile, query, st))
        return profile;
    profile_free(profile);
    return NULL;
}
