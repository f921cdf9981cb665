#include "pkg/format/api_json/functions.h"

#include "pkg/base/cancel.h"
#include "pkg/format/api_json/members.h"

static void write_cost(struct buf *out, struct cost cost) {
    member_value(out, "self", cost.self);
    member_value(out, "total", cost.total);
    member_value(out, "baselineSelf", cost.baseline_self);
    member_value(out, "baselineTotal", cost.baseline_total);
    member_value(out, "inferred", cost.inferred);
    member_value(out, "baselineInferred", cost.baseline_inferred);
}

static void write_removed(struct buf *out, const char *key, int64_t removed) {
    if (!removed)
        return;
    member_key(out, key);
    buf_byte(out, '{');
    member_value(out, "removed", removed);
    buf_byte(out, '}');
}

static bool finish(struct buf *out, int64_t removed, int64_t baseline_removed, struct status *st) {
    write_removed(out, "coverage", removed);
    write_removed(out, "baselineCoverage", baseline_removed);
    buf_text(out, "}\n");
    return cancel_check_current(st) && buf_ok(out, st);
}

static void write_rates(struct buf *out, struct rates rates) {
    member_key(out, "rates");
    buf_byte(out, '{');
    member_double(out, "self", rates.self);
    member_double(out, "total", rates.total);
    member_double(out, "baselineSelf", rates.baseline_self);
    member_double(out, "baselineTotal", rates.baseline_total);
    buf_byte(out, '}');
}

static void write_row(struct buf *out, const struct function_table *table,
                      const struct function_row *row, bool by_total) {
    struct divisors divisors = function_row_divisors(table, row, by_total);
    member_text(out, "name", row->name);
    write_cost(out, row->cost);
    member_double(out, "divisor", divisors.current);
    member_double(out, "baselineDivisor", divisors.baseline);
    member_double(out, "change", by_total ? row->total_change : row->self_change);
    if (table->rates)
        write_rates(out, row->rates);
}

bool api_json_write_table(const struct function_table *table, bool by_total, struct buf *out,
                          struct status *st) {
    buf_byte(out, '{');
    for (size_t i = 0; i < table->rows.len && cancel_step(table->rows.at[i].name.len, NULL); i++) {
        member_open_item(out, "functions", i);
        write_row(out, table, &table->rows.at[i], by_total);
        member_close_item(out, i, table->rows.len);
    }
    member_value(out, "functionsTotal", (int64_t)table->matched);
    member_value(out, "total", table->total);
    member_value(out, "baselineTotal", table->baseline_total);
    return finish(out, table->removed, table->baseline_removed, st);
}

static void write_places(struct buf *out, const char *key, const struct function_places *places) {
    for (size_t i = 0; i < places->len && cancel_step(places->at[i].file.len, NULL); i++) {
        member_open_item(out, key, i);
        member_text(out, "file", places->at[i].file);
        member_value(out, "line", places->at[i].line);
        write_cost(out, places->at[i].cost);
        member_close_item(out, i, places->len);
    }
}

static void write_calls(struct buf *out, const char *key, const struct function_calls *calls) {
    for (size_t i = 0; i < calls->len && cancel_step(calls->at[i].name.len, NULL); i++) {
        const struct function_call *call = &calls->at[i];
        member_open_item(out, key, i);
        member_text(out, "name", call->name);
        member_value(out, "weight", call->weight);
        member_value(out, "baselineWeight", call->baseline_weight);
        member_value(out, "inferred", call->inferred);
        member_value(out, "baselineInferred", call->baseline_inferred);
        member_close_item(out, i, calls->len);
    }
}

bool api_json_write_details(const struct function_details *details, struct details_context context,
                            struct buf *out, struct status *st) {
    buf_byte(out, '{');
    write_cost(out, details->cost);
    member_value(out, "selectionTotal", context.total);
    member_value(out, "baselineSelectionTotal", context.baseline_total);
    write_places(out, "lines", &details->lines);
    write_places(out, "files", &details->files);
    write_calls(out, "callers", &details->callers);
    write_calls(out, "callees", &details->callees);
    if (context.scale > 0) {
        member_key(out, "scaling");
        buf_byte(out, '{');
        member_double(out, "factor", context.scale);
        buf_byte(out, '}');
    }
    return finish(out, context.removed, context.baseline_removed, st);
}
