#include "pkg/format/top.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "pkg/base/cancel.h"
#include "pkg/sys/terminal.h"

enum { MAX_COLUMNS = 10 };

struct cells {
    struct units_text at[MAX_COLUMNS];
};

static const struct cells plain_headings = {
    {{"SELF"}, {"SELF%"}, {"TOTAL"}, {"TOTAL%"}, {"INFERRED"}, {"INFERRED%"}}};
static const struct cells diff_headings = {{{"SELF BEFORE"},
                                            {"AFTER"},
                                            {"CHANGE"},
                                            {"%"},
                                            {"TOTAL BEFORE"},
                                            {"AFTER"},
                                            {"CHANGE"},
                                            {"%"},
                                            {"INFERRED BEFORE"},
                                            {"AFTER"}}};

static struct units_text relative(double change, double value, double baseline) {
    struct units_text out = {""};
    double percent = 100 * change / (value - change);
    if ((value > 0) != (baseline > 0))
        (void)snprintf(out.text, sizeof out.text, "%s", value > 0 ? "new" : "gone");
    else if (value <= 0 || fabs(percent) < 0.05)
        out = (struct units_text){"0%"};
    else if (fabs(percent) < 1e6)
        (void)snprintf(out.text, sizeof out.text, "%+.*f%%", fabs(percent) < 999.95, percent);
    else
        out = (struct units_text){">999999%"};
    return out;
}

/* The change is shown at the scale of the later side, whose unit people know. */
static void compare(struct units_text *cells, const struct function_table *table, struct str unit,
                    int64_t value, int64_t baseline) {
    double change = divisors_scaled_change(table->divisors, value, baseline);
    cells[0] = units_cell(unit, baseline);
    cells[1] = units_cell(unit, value);
    cells[2] = units_cell_change(unit, change);
    cells[3] = relative(change, (double)value, (double)baseline);
}

static const struct {
    const char *suffix, *meaning;
} rate_kinds[] = {
    [RATES_OF_INSTANCE_SECOND] = {"/s", "for one instance and second"},
    [RATES_OF_INSTANCE] = {"", "for one instance"},
    [RATES_OF_SECOND] = {"/s", "for one second"},
    [RATES_OF_TOTAL] = {" pt", "in percentage points of the group's total"},
};

/* Rows with divisors of their own have no common scale, so they show the change that ranks them. */
static void compare_rates(struct units_text *cells, enum rate_kind kind, struct str unit,
                          double rate, double baseline) {
    double change = rates_change(rate, baseline);
    struct units_text text = kind == RATES_OF_TOTAL ? units_format_change(STR(""), 100 * change)
                                                    : units_cell_change(unit, change);
    (void)snprintf(cells[2].text, sizeof cells[2].text, "%.27s%s", text.text,
                   strcmp(text.text, "0") ? rate_kinds[kind].suffix : "");
    cells[3] = relative(change, rate, baseline);
}

static struct cells cells_of(const struct function_table *table, const struct function_row *row,
                             struct str unit) {
    struct cost cost = row->cost;
    if (!table->has_baseline)
        return (struct cells){
            {units_cell(unit, cost.self), units_percent(cost.self, table->total),
             units_cell(unit, cost.total), units_percent(cost.total, table->total),
             units_cell(unit, cost.inferred), units_percent(cost.inferred, table->total)}};
    struct cells cells;
    compare(cells.at, table, unit, cost.self, cost.baseline_self);
    compare(cells.at + 4, table, unit, cost.total, cost.baseline_total);
    if (table->rates) {
        compare_rates(cells.at, table->rates, unit, row->rates.self, row->rates.baseline_self);
        compare_rates(cells.at + 4, table->rates, unit, row->rates.total,
                      row->rates.baseline_total);
    }
    cells.at[8] = units_cell(unit, cost.baseline_inferred);
    cells.at[9] = units_cell(unit, cost.inferred);
    return cells;
}

static void widen(int *widths, const struct cells *cells) {
    for (size_t i = 0; i < MAX_COLUMNS; i++) {
        int width = (int)strlen(cells->at[i].text);
        widths[i] = width > widths[i] ? width : widths[i];
    }
}

static void write_row(struct buf *out, const int *widths, const struct cells *cells,
                      struct str name) {
    for (size_t i = 0; i < MAX_COLUMNS && widths[i]; i++)
        buf_printf(out, "%*s  ", widths[i], cells->at[i].text);
    terminal_write(out, name);
    buf_byte(out, '\n');
}

static void write_removed(struct buf *out, struct str unit, int64_t removed, int64_t kept,
                          const char *side) {
    if (removed)
        buf_printf(out, "; %s filtered out%s", units_part_of(unit, removed, kept).text, side);
}

static void write_summary(struct buf *out, const struct function_table *table,
                          struct measure measure) {
    terminal_write(out, measure.type.len ? measure.type : STR("total"));
    buf_text(out, ": ");
    if (table->has_baseline)
        buf_printf(out, "%s before, ", units_format(measure.unit, table->baseline_total).text);
    buf_printf(out, "%s%s", units_format(measure.unit, table->total).text,
               table->has_baseline ? " after" : "");
    buf_text(out, "; ");
    if (table->rows.len < table->matched)
        buf_printf(out, "the top %zu of ", table->rows.len);
    buf_printf(out, "%" PRIu64 " function%s", table->matched, table->matched == 1 ? "" : "s");
    write_removed(out, measure.unit, table->baseline_removed, table->baseline_total, " before");
    write_removed(out, measure.unit, table->removed, table->total,
                  table->has_baseline ? " after" : "");
    if (table->rates)
        buf_printf(out, "; a change is %s", rate_kinds[table->rates].meaning);
    else if (table->has_baseline && divisors_scale(table->divisors) != 1)
        buf_printf(out, "; a change is after - %.4g * before", divisors_scale(table->divisors));
    buf_byte(out, '\n');
}

bool top_write(const struct function_table *table, struct measure measure, struct buf *out,
               struct status *st) {
    const struct cells *headings = table->has_baseline ? &diff_headings : &plain_headings;
    int widths[MAX_COLUMNS] = {0};
    bool any_inferred = false;
    widen(widths, headings);
    for (size_t i = 0; i < table->rows.len && cancel_step(0, NULL); i++) {
        struct cost cost = table->rows.at[i].cost;
        struct cells cells = cells_of(table, &table->rows.at[i], measure.unit);
        widen(widths, &cells);
        any_inferred |= cost.inferred || cost.baseline_inferred;
    }
    if (!any_inferred) /* a row ends at the first column without a width */
        widths[table->has_baseline ? 8 : 4] = 0;
    write_summary(out, table, measure);
    write_row(out, widths, headings, STR("FUNCTION"));
    for (size_t i = 0; i < table->rows.len && cancel_step(0, NULL); i++) {
        struct cells cells = cells_of(table, &table->rows.at[i], measure.unit);
        write_row(out, widths, &cells, table->rows.at[i].name);
    }
    return cancel_check_current(st) && buf_ok(out, st);
}
