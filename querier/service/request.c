#include "querier/service/request.h"

static void read_view(const Querier__V1__StackView *view, struct view_options *out) {
    out->as_recorded = view->as_recorded;
    out->package_name = view->package_name;
    out->invert = view->invert;
    out->runtime = (enum view_runtime)view->runtime;
    out->focus = str_from(view->focus);
    out->ignore = str_from(view->ignore);
    out->hide = str_from(view->hide);
    out->middle_out = str_from(view->middle_out);
}

static bool read_call_site(const Types__V1__StackTraceSelector *stacks, struct arena *arena,
                           struct view_options *out, struct status *st) {
    struct str *names = arena_array(arena, stacks->n_call_site, sizeof *names, st);
    if (!names)
        return false;
    for (size_t i = 0; i < stacks->n_call_site; i++)
        names[i] = str_from(stacks->call_site[i]->name);
    out->call_site = names;
    out->call_site_len = stacks->n_call_site;
    return true;
}

static bool read_frame_filter(const Types__V1__StackFrameFilter *filter, struct arena *arena,
                              struct view_options *out, struct status *st) {
    const struct {
        struct texts texts;
        bool is_regex, excludes;
    } lists[] = {{TEXTS(filter, include_function_names), false, false},
                 {TEXTS(filter, exclude_function_names), false, true},
                 {TEXTS(filter, include_function_name_regexes), true, false},
                 {TEXTS(filter, exclude_function_name_regexes), true, true}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        out->frame_filter_len += lists[i].texts.len;
    struct frame_filter_entry *next = arena_array(arena, out->frame_filter_len, sizeof *next, st);
    if (!(out->frame_filter = next))
        return false;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i].texts.len; j++)
            *next++ = (struct frame_filter_entry){str_from(lists[i].texts.at[j]), lists[i].is_regex,
                                                  lists[i].excludes};
    return true;
}

/* Puts what the request has in messages among its plain fields. */
static bool complete_fields(struct request *request, struct arena *arena, struct status *st) {
    if (request->view)
        read_view(request->view, &request->fields.view);
    if (!request->stacks)
        return true;
    if (request->stacks->go_pgo && !request->takes_go_pgo)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "stack_trace_selector.go_pgo needs the format PPROF or DOT");
    const Types__V1__StackFrameFilter *filter = request->stacks->frame_filter;
    return read_call_site(request->stacks, arena, &request->fields.view, st) &&
           (!filter || read_frame_filter(filter, arena, &request->fields.view, st));
}

bool request_read(struct context *context, struct request request, struct query *query,
                  struct status *st) {
    if (!complete_fields(&request, context->arena, st))
        return false;
    if (!fields_read_current(context, &request.fields, query, st))
        return false;
    if (request.stacks && request.stacks->go_pgo) {
        query->go_pgo.wanted = true;
        query->go_pgo.keep_locations = request.stacks->go_pgo->keep_locations;
        query->go_pgo.aggregate_callees = request.stacks->go_pgo->aggregate_callees;
    }
    if (!request.baseline)
        return true;
    struct baseline_fields baseline = {request.baseline->label_selector, request.baseline->start,
                                       request.baseline->end};
    return fields_read_baseline(context, &request.fields, baseline, query, st);
}

static bool read_diff_side(struct context *context,
                           const Querier__V1__SelectMergeStacktracesRequest *side,
                           struct query_side *out, struct status *st) {
    if (!side)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "this side is missing");
    if (!fields_check_count("max_nodes", REQUEST_OPTIONAL(side, max_nodes), st))
        return false;
    struct request request = {REQUEST_STACKS(side)};
    return complete_fields(&request, context->arena, st) &&
           fields_read_side(context, &request.fields, out, st);
}

static int64_t larger_limit(int64_t a, int64_t b) {
    if (a < 0 || b < 0)
        return -1;
    return a > b ? a : b;
}

bool request_read_diff(struct context *context, const Querier__V1__DiffRequest *request,
                       struct query *query, struct status *st) {
    if (!read_diff_side(context, request->left, &query->baseline, st))
        return status_wrap(st, "left");
    if (!read_diff_side(context, request->right, &query->current, st))
        return status_wrap(st, "right");
    query->has_baseline = true;
    query->max_nodes = larger_limit(REQUEST_OPTIONAL(request->left, max_nodes),
                                    REQUEST_OPTIONAL(request->right, max_nodes));
    if (request->left->sum_snapshots || request->right->sum_snapshots)
        query->current.is_level = query->baseline.is_level = false;
    return fields_read_optional_divisor((int)request->divisor, query, st);
}
