#include "cmd/report/details.h"

#include <inttypes.h>
#include <math.h>

#include "pkg/format/api_json/functions.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"

struct page {
    struct buf *out;
    struct str unit;
    bool has_baseline, has_inferred;
    double scale; /* of the baseline */
};

/* A column, after the baseline's if there is one. */
static void write_heading(const struct page *page, const char *name) {
    if (page->has_baseline)
        buf_printf(page->out, "%12s", "BEFORE");
    buf_printf(page->out, "%12s", name);
}

static int64_t scaled(const struct page *page, int64_t baseline) {
    long double value = roundl((long double)baseline * page->scale);
    return value < 0x1p63L ? (int64_t)value : INT64_MAX;
}

static void write_value(const struct page *page, int64_t value, int64_t baseline) {
    if (page->has_baseline)
        buf_printf(page->out, " %11s", units_cell(page->unit, scaled(page, baseline)).text);
    buf_printf(page->out, " %11s", units_cell(page->unit, value).text);
}

static void write_inferred_heading(const struct page *page) {
    if (page->has_inferred)
        write_heading(page, "INFERRED");
}

static void write_inferred(const struct page *page, int64_t value, int64_t baseline) {
    if (page->has_inferred)
        write_value(page, value, baseline);
}

static void write_cost(const struct page *page, struct cost cost) {
    write_value(page, cost.self, cost.baseline_self);
    write_value(page, cost.total, cost.baseline_total);
    write_inferred(page, cost.inferred, cost.baseline_inferred);
    buf_text(page->out, "  ");
}

static void write_lines(const struct page *page, const struct function_details *details) {
    buf_byte(page->out, '\n');
    write_heading(page, "SELF");
    write_heading(page, "TOTAL");
    write_inferred_heading(page);
    buf_text(page->out, "  LINE\n");
    for (size_t i = 0; i < details->lines.len; i++) {
        const struct function_place *place = &details->lines.at[i];
        write_cost(page, place->cost);
        terminal_write(page->out, place->file.len ? place->file : STR("(unknown)"));
        if (place->line)
            buf_printf(page->out, ":%" PRId64, place->line);
        buf_byte(page->out, '\n');
    }
    if (details->lines.len > 1) {
        write_cost(page, details->cost);
        buf_text(page->out, "(all)\n");
    }
}

static void write_calls(const struct page *page, const char *role,
                        const struct function_calls *calls, int64_t total) {
    if (!calls->len)
        return;
    buf_byte(page->out, '\n');
    write_heading(page, "TOTAL");
    buf_printf(page->out, "%12s", "SHARE");
    write_inferred_heading(page);
    buf_printf(page->out, "  %s\n", role);
    for (size_t i = 0; i < calls->len; i++) {
        write_value(page, calls->at[i].weight, calls->at[i].baseline_weight);
        buf_printf(page->out, "%12s", units_percent(calls->at[i].weight, total).text);
        write_inferred(page, calls->at[i].inferred, calls->at[i].baseline_inferred);
        buf_text(page->out, "  ");
        terminal_write(page->out, calls->at[i].name);
        buf_byte(page->out, '\n');
    }
}

static bool any_inferred_call(const struct function_calls *calls) {
    for (size_t i = 0; i < calls->len; i++)
        if (calls->at[i].inferred || calls->at[i].baseline_inferred)
            return true;
    return false;
}

static bool any_inferred(const struct function_details *details) {
    for (size_t i = 0; i < details->lines.len; i++)
        if (details->lines.at[i].cost.inferred || details->lines.at[i].cost.baseline_inferred)
            return true;
    return any_inferred_call(&details->callers) || any_inferred_call(&details->callees);
}

bool details_check(const struct query *query, const struct answer *answer, struct status *st) {
    const struct function_details *details = &answer->details;
    return details->cost.total || details->cost.baseline_total || any_inferred(details) ||
           status_fail(st, STATUS_NOT_FOUND,
                       "no selected sample has a function \"%.*s\"; look for it with --filter",
                       STR_ARG(query->function));
}

bool details_write_json(const struct query *query, const struct answer *answer, struct buf *out,
                        struct status *st) {
    struct details_context context = {answer->total, answer->baseline_total,
                                      answer->coverage.removed, answer->baseline_coverage.removed,
                                      query->has_baseline ? divisors_scale(answer->divisors) : 0};
    return api_json_write_details(&answer->details, context, out, st);
}

void details_write(const struct query *query, const struct answer *answer, struct buf *out) {
    const struct function_details *details = &answer->details;
    struct page page = {out, query->current.type.unit, query->has_baseline, any_inferred(details),
                        divisors_scale(answer->divisors)};
    struct cost cost = details->cost;
    int64_t total = answer->total;
    terminal_write(out, query->function);
    buf_printf(out, ": self %s (%s), total %s (%s) of %s ", units_format(page.unit, cost.self).text,
               units_percent(cost.self, total).text, units_format(page.unit, cost.total).text,
               units_percent(cost.total, total).text, units_format(page.unit, total).text);
    terminal_write(out, query->current.type.sample_type);
    if (cost.inferred)
        buf_printf(out, "; %s (%s) more is inferred", units_format(page.unit, cost.inferred).text,
                   units_percent(cost.inferred, total).text);
    if (answer->is_by_service)
        buf_text(out, "; before, each service is scaled to its present size");
    else if (page.has_baseline && page.scale != 1)
        buf_printf(out, "; before is scaled by %.4g", page.scale);
    buf_byte(out, '\n');
    write_lines(&page, details);
    write_calls(&page, "CALLER", &details->callers, cost.total);
    write_calls(&page, "CALLEE", &details->callees, cost.total);
}
