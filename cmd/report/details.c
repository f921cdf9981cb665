#include "cmd/report/details.h"

#include <inttypes.h>

#include "cmd/report/asking.h"
#include "cmd/report/supply.h"
#include "pkg/sys/terminal.h"
#include "querier/graph/functions.h"

struct page {
    struct buf *out;
    struct str unit;
    bool has_baseline;
};

/* A column, after the baseline's if there is one. */
static void write_heading(const struct page *page, const char *name) {
    if (page->has_baseline)
        buf_printf(page->out, "%12s", "BEFORE");
    buf_printf(page->out, "%12s", name);
}

static void write_value(const struct page *page, int64_t value, int64_t baseline) {
    if (page->has_baseline)
        buf_printf(page->out, "%12s", units_format(page->unit, baseline).text);
    buf_printf(page->out, "%12s", units_format(page->unit, value).text);
}

static void write_cost(const struct page *page, struct cost cost) {
    write_value(page, cost.self, cost.baseline_self);
    write_value(page, cost.total, cost.baseline_total);
    buf_text(page->out, "  ");
}

static void write_lines(const struct page *page, const struct function_details *details) {
    buf_byte(page->out, '\n');
    write_heading(page, "SELF");
    write_heading(page, "TOTAL");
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
    buf_printf(page->out, "%12s  %s\n", "SHARE", role);
    for (size_t i = 0; i < calls->len; i++) {
        write_value(page, calls->at[i].weight, calls->at[i].baseline_weight);
        buf_printf(page->out, "%12s  ", units_percent(calls->at[i].weight, total).text);
        terminal_write(page->out, calls->at[i].name);
        buf_byte(page->out, '\n');
    }
}

/* The details may borrow from *tree. */
static bool find_details(struct report *report, struct tree **tree,
                         struct function_details *details, int64_t *total, struct status *st) {
    if (asking_is_possible(report))
        return ask_details(report, details, total, st);
    if (!(*tree = supply_tree(report, TREE_BY_LINE, st)))
        return false;
    *total = (*tree)->total;
    return functions_details(*tree, str_from(report->settings->function), NULL, details, st);
}

bool details_write(struct report *report, struct buf *out, struct status *st) {
    struct str name = str_from(report->settings->function);
    struct page page = {out, report->current->type.unit, report->baseline};
    struct function_details details = {0};
    int64_t total = 0;
    struct tree *tree = NULL;
    bool ok = find_details(report, &tree, &details, &total, st);
    struct cost cost = details.cost;
    if (ok && !cost.total && !cost.baseline_total)
        ok = status_fail(st, STATUS_NOT_FOUND,
                         "no selected sample has a function \"%.*s\"; look for it with --filter",
                         STR_ARG(name));
    if (ok) {
        terminal_write(out, name);
        buf_printf(out, ": self %s (%s), total %s (%s) of %s ",
                   units_format(page.unit, cost.self).text, units_percent(cost.self, total).text,
                   units_format(page.unit, cost.total).text, units_percent(cost.total, total).text,
                   units_format(page.unit, total).text);
        terminal_write(out, report->current->type.sample_type);
        buf_byte(out, '\n');
        write_lines(&page, &details);
        write_calls(&page, "CALLER", &details.callers, cost.total);
        write_calls(&page, "CALLEE", &details.callees, cost.total);
    }
    function_details_release(&details);
    tree_free(tree);
    return ok;
}
