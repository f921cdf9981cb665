#include "cmd/report/supply.h"

#include "cmd/report/asking.h"
#include "querier/graph/reshape.h"
#include "querier/graph/trim.h"

static struct tree *noted(struct report *report, struct tree *tree) {
    if (tree)
        report_note_totals(report, tree->total, tree->baseline_total);
    return tree;
}

struct tree *supply_tree(struct report *report, enum tree_detail detail, struct status *st) {
    const struct view_options *options = &report->settings->view;
    struct tree *current =
        report->current->tree(report->current, report->view, options, detail, st);
    if (!current || !report->baseline)
        return noted(report, current);
    struct tree *before =
        report->baseline->tree(report->baseline, report->view, options, detail, st);
    struct tree *joined = before ? tree_join(current, before, st) : NULL;
    tree_free(before);
    tree_free(current);
    return noted(report, joined);
}

static struct tree *supply_names(void *report, struct status *st) {
    return supply_tree(report, TREE_BY_NAME, st);
}

static struct tree *supply_lines(void *report, struct status *st) {
    struct source *source = ((struct report *)report)->current;
    return noted(report, source->tree(source, NULL, NULL, TREE_BY_LINE, st));
}

static bool describe(struct profile *profile, const struct source *source, struct status *st) {
    profile->period = source->period;
    profile->time = source->time;
    profile->duration = source->duration;
    return profile_set_type(profile, &source->type, st);
}

static struct profile *viewed_profile(struct report *report, struct status *st) {
    if (!view_has_stack_steps(&report->settings->view))
        return report->current->profile(report->current, st);
    struct tree *tree = supply_tree(report, TREE_BY_LINE, st);
    struct profile *profile = tree ? reshape_to_profile(tree, NULL, st) : NULL;
    tree_free(tree);
    return profile;
}

static struct profile *supply_profile(void *arg, int64_t max_nodes, struct status *st) {
    struct report *report = arg;
    struct trim_options trim = {.max_nodes = max_nodes};
    struct profile *profile = viewed_profile(report, st);
    report->current_is_empty = profile && !profile->samples.len;
    if (profile && (max_nodes < 1 || trim_profile(&profile, &trim, NULL, st)) &&
        describe(profile, report->current, st))
        return profile;
    profile_free(profile);
    return NULL;
}

static double seconds_of(const struct source *source) {
    return (double)source->duration / (double)CLOCK_SECOND;
}

static bool supply_divisors(void *arg, const struct tree *tree, struct divisors *out,
                            struct status *st) {
    struct report *report = arg;
    enum report_divisor kind = report->settings->divisor;
    *out = (struct divisors){0};
    if (kind == DIVISOR_NONE)
        return true;
    if (asking_is_possible(report))
        return ask_divisors(report, out, st);
    if (kind == DIVISOR_SHARE) {
        *out = (struct divisors){(double)tree->total, (double)tree->baseline_total};
        return true;
    }
    if (kind == DIVISOR_SERIES_SECOND && (report->current_server || report->baseline_server))
        return status_fail(
            st, STATUS_UNIMPLEMENTED,
            "--divisor series-second needs both sides on a fornax server, of one profile type");
    *out = (struct divisors){seconds_of(report->current), seconds_of(report->baseline)};
    return (out->current > 0 && out->baseline > 0) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "--divisor cannot count seconds, as a side has no duration");
}

struct output_source supply_for(const struct report *report) {
    struct output_source source = {
        .tree = supply_names,
        .lines = supply_lines,
        .profile = supply_profile,
        .divisors = supply_divisors,
    };
    if (asking_is_possible(report)) {
        source.functions = ask_functions;
        source.callgraph = ask_callgraph;
        source.flamegraph = ask_flamegraph;
    }
    return source;
}
