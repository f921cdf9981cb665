#include "ingest/import/compare.h"

#include "ingest/import/window.h"

struct day_totals {
    struct import_job *job;
    struct str tenant;
    VEC(struct import_totals) by_type;
};

/* The horizon is read last, so that it covers what retention has taken meanwhile. */
static bool count_window(void *arg, const struct window *window, struct status *st) {
    struct day_totals *day = arg;
    int64_t horizon = store_horizon(day->job->store, day->tenant).time;
    if (!vec_resize(&day->by_type, day->job->types.len, st))
        return false;
    for (size_t i = 0; i < window->ledger.keys.len; i++) {
        const struct ledger_key *key = &window->ledger.keys.at[i];
        ledger_count(key, horizon, &day->by_type.at[key->type]);
    }
    import_advance(day->job, window->work);
    return true;
}

static void add_totals(struct import_totals *sum, const struct import_totals *more) {
    sum->rows += more->rows;
    sum->expired += more->expired;
    sum->trashed += more->trashed;
    sum->missing += more->missing;
    sum->altered += more->altered;
    sum->rivalled += more->rivalled;
    sum->total += more->total;
    sum->stored_total += more->stored_total;
}

/* There is room for one more. A tenant has few types, and they are kept in order. */
static struct import_line *line_of(struct comparison *c, struct str tenant, struct str type) {
    if (c->lines.len && !str_equal(c->lines.at[c->lines.len - 1].tenant, tenant))
        c->first_of_tenant = c->lines.len;
    size_t at = c->first_of_tenant;
    while (at < c->lines.len && str_compare(c->lines.at[at].type, type) < 0)
        at++;
    struct import_line *line = &c->lines.at[at];
    if (at == c->lines.len || !str_equal(line->type, type)) {
        memmove(line + 1, line, (c->lines.len++ - at) * sizeof *line);
        *line = (struct import_line){tenant, .type = type};
    }
    return line;
}

bool comparison_add_day(struct comparison *c, struct import_job *job, const struct import_day *day,
                        struct status *st) {
    struct day_totals totals = {job, .tenant = day->tenant};
    bool ok = windows_visit(job, day, &(struct window_visitor){true, count_window, &totals}, st) &&
              vec_reserve(&c->lines, totals.by_type.len, st);
    for (size_t i = 0; ok && i < totals.by_type.len; i++) {
        if (!totals.by_type.at[i].rows)
            continue;
        add_totals(&line_of(c, day->tenant, job->types.at[i])->totals, &totals.by_type.at[i]);
        add_totals(&c->all, &totals.by_type.at[i]);
    }
    vec_release(&totals.by_type);
    return ok;
}

void comparison_release(struct comparison *c) {
    vec_release(&c->lines);
    *c = (struct comparison){0};
}
