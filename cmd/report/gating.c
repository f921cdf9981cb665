#include "cmd/report/gating.h"

#include "cmd/command.h"
#include "cmd/report/verdict.h"

struct gating {
    VEC(struct gate_run) runs;
    VEC(struct tree *) trees;
    bool lacks_seconds;
};

bool gating_is_output(const struct report_settings *settings) {
    return settings->output->kind == ANSWER_FUNCTIONS;
}

static bool add_run(struct report *report, const struct report_run *run, struct gating *g,
                    struct status *st) {
    double divisor;
    if (!vec_reserve(&g->trees, 1, st))
        return false;
    struct tree *tree = report_read_run(report, run, &divisor, st);
    if (!tree)
        return false;
    g->trees.at[g->trees.len++] = tree;
    if (!tree->total)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "cannot tell, as no samples were selected in %.200s", run->name);
    g->lacks_seconds |= divisor <= 0;
    struct gate_run added = {run->is_baseline ? GATE_OLD : GATE_NEW, tree, run->side->period,
                             &run->side->type, divisor > 0 ? divisor : 1};
    return vec_push(&g->runs, added, st);
}

static bool choose_basis(const struct report_settings *s, const struct gating *g,
                         enum gate_basis *out, struct status *st) {
    static const char cause[] = "a side has no duration, or is not on a fornax server";
    if (g->lacks_seconds && s->names_divisor)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--divisor cannot count seconds, as %s",
                           cause);
    if (g->lacks_seconds)
        command_note("only shares of the total are compared, as %s", cause);
    if (g->lacks_seconds || s->divisor == DIVISOR_SHARE)
        *out = GATE_BY_SHARES;
    else
        *out = s->names_divisor ? GATE_BY_VALUES : GATE_BY_BOTH;
    return true;
}

static bool write_verdict(const struct report_settings *s, const struct gate_question *question,
                          const struct gate_verdict *verdict, struct status *st) {
    struct buf text = {0};
    bool is_output = gating_is_output(s), ok;
    if (is_output && s->output->features & OUTPUT_AS_API)
        verdict_write_json(question, verdict, &text);
    else
        verdict_write(question, verdict, &text);
    if (is_output) {
        ok = report_deliver(s, &text, st);
    } else if (s->path) {
        ok = command_print(&text, st);
    } else { /* standard output has the graph */
        ok = buf_ok(&text, st);
        for (struct str rest = buf_view(&text), line; str_cut(rest, '\n', &line, &rest);)
            command_note("%.*s", (int)line.len, line.ptr);
    }
    buf_release(&text);
    return ok;
}

static bool judge(const struct report_settings *s, const struct gating *g, struct status *st) {
    struct gate_question question = {g->runs.at, g->runs.len, .threshold = s->threshold};
    struct gate_verdict verdict;
    if (!choose_basis(s, g, &question.basis, st) || !gate_judge(&question, &verdict, st) ||
        !write_verdict(s, &question, &verdict, st))
        return false;
    verdict_warn(&verdict);
    if (verdict.outcome == GATE_UNKNOWN)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "cannot tell, and the growth in doubt is too large to let pass");
    return verdict.outcome != GATE_FAIL ||
           status_fail(st, COMMAND_GATE_FAILED, "%zu function%s grew by more than %s",
                       verdict.cause_count, verdict.cause_count == 1 ? "" : "s", s->fail_above);
}

bool gating_run(struct report *report, const struct gating_runs *more, struct status *st) {
    struct gating g = {0};
    struct report_run old = {report->baseline, report->baseline_server, true, "the left side"};
    struct report_run new = {report->current, report->current_server, false, "the right side"};
    bool ok = add_run(report, &old, &g, st) && add_run(report, &new, &g, st);
    for (size_t i = 0; ok && i < more->len; i++)
        ok = add_run(report, &more->at[i], &g, st);
    ok = ok && judge(report->settings, &g, st);
    for (size_t i = 0; i < g.trees.len; i++)
        tree_free(g.trees.at[i]);
    vec_release(&g.trees);
    vec_release(&g.runs);
    return ok;
}
