#include "cmd/report/report.h"

#include "cmd/command.h"
#include "cmd/report/coverage.h"
#include "cmd/report/destination.h"
#include "cmd/report/details.h"
#include "cmd/report/listings.h"
#include "cmd/report/server_answer.h"
#include "cmd/report/server_source.h"
#include "pkg/base/machine.h"
#include "pkg/codec/proto.h"
#include "symdb/native/library.h"

bool report_init(struct report *report, const struct report_settings *settings, struct status *st) {
    *report = (struct report){.settings = settings, .pool = pool_new(machine_cores(), st)};
    return report->pool != NULL;
}

static bool check_units(const struct report *report, const struct report_side *left,
                        struct status *st) {
    struct str unit = report->current->type.unit;
    if (!left || str_equal(unit, left->type.unit))
        return true;
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "the sides cannot be compared: the left is in %.*s, and the right in %.*s",
                       STR_ARG(left->type.unit), STR_ARG(unit));
}

static struct query_side side_of(const struct report *report, const struct report_side *side) {
    return (struct query_side){.selection = side->selection,
                               .type = side->type,
                               .view = report->view,
                               .seconds = (double)side->duration / (double)CLOCK_SECOND};
}

static enum answer_kind kind_of(const struct report_settings *s) {
    return s->function ? ANSWER_DETAILS : s->output->kind;
}

/* A server would otherwise send its stacks inverted, also for what is counted upright. */
static bool make_view(struct report *report, bool is_upright, struct status *st) {
    struct view_options view = report->settings->view;
    if (is_upright)
        view.invert = false;
    view_free(report->view);
    report->view = view_new(&view, st);
    return report->view != NULL;
}

static bool fill_query(struct report *report, struct query *query, struct status *st) {
    const struct report_settings *s = report->settings;
    if (!make_view(report, answer_counts_functions(kind_of(s)), st))
        return false;
    if (s->filter) {
        report->filter = regex_new(s->filter, strlen(s->filter), st);
        if (!report->filter)
            return false;
    }
    *query = (struct query){
        .current = side_of(report, report->current),
        .has_baseline = report->baseline != NULL,
        .divisor = s->divisor,
        .wants_unnamed = true,
        .max_nodes = s->max_nodes,
        .ranking = {.order = (enum functions_order)s->order, .filter = report->filter},
        .function = str_from(s->function)};
    if (report->baseline)
        query->baseline = side_of(report, report->baseline);
    output_adjust(s->output, query);
    return true;
}

/* Gives 0 where that is not known: of Pyroscope, and of a file with no duration. A file is one
 * instance's, unless it says otherwise. */
static bool measure_series_seconds(const struct report_side *from, struct server_side *server,
                                   bool of_levels, struct query_side *side, struct status *st) {
    if (from->divisor > 0 && of_levels == profile_type_is_level(&from->type))
        side->seconds = from->divisor;
    else if (!server)
        side->seconds = of_levels ? 1 : side->seconds;
    else if (!server->remote->is_fornax)
        side->seconds = 0;
    else
        return server_series_seconds(server, &side->seconds, st);
    return true;
}

static const struct server_side *any_server(const struct report *report) {
    return report->current_server ? report->current_server : report->baseline_server;
}

static bool compares_levels(const struct report *report) {
    const struct server_side *any = any_server(report);
    return any && any->remote->is_fornax && server_side_wants_level(any);
}

/* Here a side is one sum, so its seconds must stand for its series-seconds. */
static bool adjust_divisor(const struct report *report, struct query *query, struct status *st) {
    if (!query->has_baseline)
        query->divisor = DIVISOR_NONE;
    if (report->current_runs != report->baseline_runs && !any_server(report) &&
        !report->settings->names_divisor) { /* their means are compared */
        query->divisor = DIVISOR_SECOND;
        query->current.seconds = (double)report->current_runs;
        query->baseline.seconds = (double)report->baseline_runs;
        return true;
    }
    if (query->divisor != DIVISOR_SECOND && query->divisor != DIVISOR_SERIES_SECOND)
        return true;
    const struct server_side *any = any_server(report);
    bool of_levels = compares_levels(report);
    if (query->divisor == DIVISOR_SECOND && of_levels)
        query->current.seconds = query->baseline.seconds = 1;
    if (query->divisor == DIVISOR_SERIES_SECOND &&
        (!measure_series_seconds(report->current, report->current_server, of_levels,
                                 &query->current, st) ||
         !measure_series_seconds(report->baseline, report->baseline_server, of_levels,
                                 &query->baseline, st)))
        return false;
    query->divisor = DIVISOR_SECOND;
    if (query->current.seconds > 0 && query->baseline.seconds > 0)
        return true;
    const char *cause = any && !any->remote->is_fornax
                            ? "only a fornax server knows what profiles cover"
                            : "a side has no duration";
    if (report->settings->names_divisor)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--divisor cannot count seconds, as %s",
                           cause);
    command_note("shares of the total are compared, as %s", cause);
    query->divisor = DIVISOR_SHARE;
    return true;
}

/* One side, open for reading. {0} is closed. */
struct open_side {
    struct server_source on_server;
    struct querier querier;
    struct snapshot *snapshot;
    struct reader reader;
};

/* Files and fetched profiles never go stale, so one snapshot is enough. */
static bool open_side(const struct report *report, const struct report_side *side,
                      struct server_side *server, enum answer_kind kind, struct query_side *query,
                      struct open_side *out, struct status *st) {
    struct source *source = side->source;
    if (server) {
        /* fornax knows which frames are kernel or JIT code, which pprof cannot carry. A count that
         * needs none of that takes the whole stacks, to view them as recorded and as repaired. */
        const struct view_options *view = &report->view->options;
        query->view_is_applied = server->remote->is_fornax && view_has_stack_steps(view) &&
                                 !report->library && kind != ANSWER_ANNOTATED_TREE &&
                                 (view->runtime || !answer_counts_functions(kind));
        server_source_init(&out->on_server, server, query->view_is_applied ? view : NULL);
        source = &out->on_server.source;
    }
    out->querier =
        (struct querier){.source = source, .pool = report->pool, .library = report->library};
    out->snapshot = source->ops->snapshot(source, true, st);
    out->reader = (struct reader){
        .querier = &out->querier, .snapshot = out->snapshot, .began = clock_steady()};
    return out->snapshot != NULL;
}

/* After the side is open, as a server's period is known only then. */
static bool fill_header(const struct report *report, struct query *query, struct status *st) {
    const struct report_side *side = report->current;
    struct server_side *server = report->current_server;
    query->header.period = side->period;
    query->header.time = side->time;
    query->header.duration = side->duration;
    query->header.divisor = side->divisor;
    return !server || !server->remote->is_fornax ||
           server_side_wants_level(server) != profile_type_is_level(&side->type) ||
           server_series_seconds(server, &query->header.divisor, st);
}

static bool answer_here(const struct report *report, struct query query, enum answer_kind kind,
                        struct answer *out, struct status *st) {
    if (report->settings->group_by.len)
        return status_fail(st, STATUS_UNIMPLEMENTED,
                           "top with --group-by needs a fornax server, and one profile type");
    if (!adjust_divisor(report, &query, st))
        return false;
    struct open_side current = {0}, baseline = {0};
    bool ok = open_side(report, report->current, report->current_server, kind, &query.current,
                        &current, st);
    if (ok && report->baseline) {
        ok = open_side(report, report->baseline, report->baseline_server, kind, &query.baseline,
                       &baseline, st);
        current.reader.baseline = &baseline.reader;
    }
    ok = ok && (kind != ANSWER_PPROF || fill_header(report, &query, st)) &&
         answer_make(&current.reader, &query, kind, out, st);
    snapshot_release(current.snapshot);
    snapshot_release(baseline.snapshot);
    return ok;
}

static bool measure_divisor(const struct report *report, const struct report_run *run,
                            struct query_side side, double *out, struct status *st) {
    enum divisor divisor = report->settings->divisor;
    bool of_levels = compares_levels(report), ok = true;
    if (divisor == DIVISOR_SERIES_SECOND)
        ok = measure_series_seconds(run->side, run->server, of_levels, &side, st);
    else if (divisor != DIVISOR_SECOND || of_levels)
        side.seconds = 1;
    *out = side.seconds;
    return ok;
}

struct tree *report_read_run(struct report *report, const struct report_run *run, double *divisor,
                             struct status *st) {
    if (!check_units(report, run->side, st) || !make_view(report, true, st))
        return NULL;
    struct query query = {.current = side_of(report, run->side), .wants_unnamed = true};
    struct open_side open = {0};
    struct answer answer = {0};
    struct tree *tree = NULL;
    if (measure_divisor(report, run, query.current, divisor, st) &&
        open_side(report, run->side, run->server, ANSWER_TREE, &query.current, &open, st) &&
        answer_make(&open.reader, &query, ANSWER_TREE, &answer, st)) {
        coverage_note(&(struct coverage_note){{.unnamed = answer.coverage.unnamed},
                                              .unit = run->side->type.unit,
                                              .kept = answer.total,
                                              .side = run->name});
        tree = answer.tree;
        answer.tree = NULL;
    }
    answer_release(&answer);
    snapshot_release(open.snapshot);
    return tree;
}

/* A server that applies the view sends only the stacks that are left, so it is asked separately
 * how much the view removed. */
static bool ask_removed(const struct report *report, struct server_side *server,
                        struct coverage *coverage, struct status *st) {
    return !server || !server->remote->is_fornax || !view_drops_stacks(report->view) ||
           coverage->profiles || coverage->removed ||
           server_cover(&report->settings->view, server, coverage, &(int64_t){0}, st);
}

static void note_coverage(const struct report *report, const struct answer *answer) {
    struct coverage_note note = {.unit = report->current->type.unit,
                                 .tells_removed = kind_of(report->settings) != ANSWER_FUNCTIONS};
    if (report->baseline) {
        note.coverage = answer->baseline_coverage;
        note.server = report->baseline_server;
        note.kept = answer->baseline_total;
        note.side = "left";
        coverage_note(&note);
        note.side = "right";
    }
    note.coverage = answer->coverage;
    note.server = report->current_server;
    note.kept = answer->total;
    coverage_note(&note);
}

static bool make_answer(struct report *report, const struct query *query, struct answer *out,
                        struct status *st) {
    const struct report_settings *s = report->settings;
    enum answer_kind kind = kind_of(s);
    struct server_query remote = {query, s, report->current_server, report->baseline_server};
    bool ok = !report->library && server_can_answer(&remote, kind)
                  ? server_answer(&remote, kind, out, st)
                  : answer_here(report, *query, kind, out, st);
    ok = ok && ask_removed(report, report->current_server, &out->coverage, st) &&
         ask_removed(report, report->baseline_server, &out->baseline_coverage, st);
    report->current_is_empty = ok && !out->total;
    report->baseline_is_empty = ok && report->baseline && !out->baseline_total;
    return ok;
}

static bool write_response(const void *response, struct buf *out, struct status *st) {
    bool ok = proto_json_write(response, out, st);
    buf_byte(out, '\n');
    return ok;
}

static bool write_answer(const struct report *report, const struct query *query,
                         const struct answer *answer, struct buf *out, struct status *st) {
    const struct report_settings *s = report->settings;
    bool as_api = s->output->features & OUTPUT_AS_API;
    if (s->function && !details_check(query, answer, st))
        return false;
    if (as_api && report->current_server && report->current_server->response)
        return write_response(report->current_server->response, out, st);
    if (s->function && as_api)
        return details_write_json(query, answer, out, st);
    if (s->function) {
        details_write(query, answer, out);
        return true;
    }
    struct output_options options = {
        .measure = {query->current.type.sample_type, query->current.type.unit},
        .title = str_from(s->title ? s->title : report->subject),
        .width = s->width,
        .is_inverted = s->view.invert,
        .order = query->ranking.order};
    return s->output->write(answer, &options, out, st);
}

static bool write_series(struct report *report, struct buf *out, struct status *st) {
    const struct report_settings *s = report->settings;
    struct server_side *server = report->current_server;
    struct coverage_note note = {.unit = report->current->type.unit, .tells_removed = true};
    bool filters = s->view.focus.len || s->view.ignore.len;
    if (!listings_write_series(server, s, out, &report->current_is_empty, st) ||
        (filters && !server_cover(&s->view, server, &note.coverage, &note.kept, st)))
        return false;
    coverage_note(&note);
    return true;
}

static bool write_text(struct report *report, struct buf *out, struct status *st) {
    const struct report_settings *s = report->settings;
    if (s->list)
        return listings_write_labels(report->current_server, out, &report->current_is_empty, st);
    if (s->series)
        return write_series(report, out, st);
    struct query query;
    if (!check_units(report, report->baseline, st) || !fill_query(report, &query, st))
        return false;
    struct answer answer = {0};
    bool ok =
        make_answer(report, &query, &answer, st) && write_answer(report, &query, &answer, out, st);
    if (ok)
        note_coverage(report, &answer);
    answer_release(&answer);
    return ok;
}

bool report_deliver(const struct report_settings *settings, const struct buf *text,
                    struct status *st) {
    if (!settings->path)
        return command_print(text, st);
    return buf_ok(text, st) && destination_write(settings->path, buf_view(text), st);
}

bool report_write(struct report *report, struct status *st) {
    struct buf out = {0};
    bool ok = write_text(report, &out, st) && report_deliver(report->settings, &out, st);
    buf_release(&out);
    if (report->baseline_is_empty)
        command_note("no samples were selected on the left");
    if (report->current_is_empty)
        command_note("no samples were selected%s", report->baseline ? " on the right" : "");
    return ok;
}

void report_release(struct report *report) {
    regex_free(report->filter);
    view_free(report->view);
    if (report->baseline)
        report->baseline->free(report->baseline);
    if (report->current)
        report->current->free(report->current);
    library_close(report->library);
    pool_free(report->pool);
    arena_release(&report->arena);
    *report = (struct report){0};
}
