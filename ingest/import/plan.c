#include "ingest/import/plan.h"

#include "pkg/codec/when.h"
#include "pkg/rpc/tenant.h"
#include "source/pyroscope/pyroscope.h"

/* The days of one tenant. */
struct calendar {
    struct numtab days;
    VEC(double) work; /* of each */
    struct time_range times;
};

static bool mark_day(struct calendar *c, int64_t day, double work, struct status *st) {
    uint32_t at;
    if (!numtab_intern(&c->days, (uint64_t)day, &at, st) || !vec_resize(&c->work, c->days.len, st))
        return false;
    c->work.at[at] += work;
    return true;
}

static bool list_days(void *days, struct labels labels, const struct point *points, size_t count,
                      struct status *st) {
    (void)labels;
    uint32_t ignored;
    for (size_t i = 0; i < count; i++)
        if (!numtab_intern(days, (uint64_t)day_of(points[i].time), &ignored, st))
            return false;
    return true;
}

/* One profile with a wrong clock can stretch a slice over decades. So the points of a long slice
 * are read, to find the days that have rows. */
static bool mark_slice(struct calendar *c, struct import_job *job, const struct slice *slice,
                       const struct scan *scan, struct status *st) {
    struct time_range times = time_range_overlap(slice->times, job->options.times);
    if (times.min > times.max)
        return true;
    time_range_add(&c->times, times);
    struct numtab days = {0};
    struct point_visitor visitor = {.visit = list_days, .arg = &days, .with_zeros = true};
    struct point ends[] = {{.time = times.min}, {.time = times.max}};
    bool ok =
        day_of(times.max) - day_of(times.min) < 2
            ? list_days(&days, (struct labels){0}, ends, COUNT_OF(ends), st)
            : slice->ops->points(slice, scan, NULL, &visitor, st) || import_pass_over(job, st);
    for (size_t i = 0; ok && i < days.len; i++)
        ok = mark_day(c, (int64_t)days.at[i], import_weigh(slice) / (double)days.len, st);
    numtab_release(&days);
    return ok;
}

static int compare_days(const void *left, const void *right) {
    const struct import_day *a = left, *b = right;
    return COMPARE(a->times.min, b->times.min);
}

static bool add_days(struct import_plan *plan, struct str tenant, const struct calendar *c,
                     struct status *st) {
    size_t first = plan->days.len;
    if (!vec_reserve(&plan->days, c->days.len, st))
        return false;
    for (size_t i = 0; i < c->days.len; i++) {
        int64_t start = (int64_t)c->days.at[i] * CLOCK_DAY;
        struct time_range day = {start, when_add(start, CLOCK_DAY - 1)};
        plan->days.at[plan->days.len++] =
            (struct import_day){tenant, time_range_overlap(day, c->times), c->work.at[i]};
        plan->work += c->work.at[i];
    }
    if (c->days.len)
        vec_sort(plan->days.at + first, c->days.len, sizeof *plan->days.at, compare_days);
    time_range_add(&plan->times, c->times);
    return true;
}

static bool plan_tenant(struct import_plan *plan, struct import_job *job, struct str tenant,
                        struct status *st) {
    if (!tenant_check(tenant, st)) {
        status_prefix(st, "the tenant \"%.*s\" is left out", STR_ARG(tenant));
        return import_note_fault(job, st);
    }
    struct import_scope scope;
    import_scope_init(&scope, job, tenant, job->options.times);
    struct slices slices = {0};
    struct calendar c = {.times = TIME_RANGE_EMPTY};
    bool ok = import_list(job, &scope, &slices, st);
    for (size_t i = 0; ok && i < slices.len; i++)
        ok = mark_slice(&c, job, slices.at[i], &scope.scan, st);
    ok = ok && add_days(plan, tenant, &c, st);
    numtab_release(&c.days);
    vec_release(&c.work);
    slices_release(&slices);
    return ok;
}

static bool choose_tenants(struct import_plan *plan, const struct import_job *job,
                           struct status *st) {
    const struct import_options *o = &job->options;
    struct pyroscope_contents all = pyroscope_contents(job->snapshot);
    if (!all.tenant_count)
        return status_fail(st, STATUS_NOT_FOUND,
                           "it has none of Pyroscope's data; name the folder that holds `segments` "
                           "and `blocks`, or the tenants' folders");
    for (size_t i = 0; i < o->tenant_count; i++)
        if (!str_is_among(o->tenants[i], all.tenants, all.tenant_count))
            return status_fail(st, STATUS_NOT_FOUND,
                               "it has no tenant \"%.*s\"; the first of its %zu is \"%.*s\"",
                               STR_ARG(o->tenants[i]), all.tenant_count, STR_ARG(all.tenants[0]));
    uint32_t ignored;
    for (size_t i = 0; i < all.tenant_count; i++)
        if ((!o->tenant_count || str_is_among(all.tenants[i], o->tenants, o->tenant_count)) &&
            !strtab_intern(&plan->tenants, all.tenants[i], &ignored, st))
            return false;
    return true;
}

bool import_plan_make(struct import_plan *plan, struct import_job *job, struct status *st) {
    plan->times = TIME_RANGE_EMPTY;
    bool ok = choose_tenants(plan, job, st);
    for (size_t i = 0; ok && i < plan->tenants.len; i++) {
        unsigned tries = 0;
        do
            ok = plan_tenant(plan, job, plan->tenants.at[i], st);
        while (!ok && import_recover(job, &tries, st));
    }
    return ok;
}

void import_plan_release(struct import_plan *plan) {
    vec_release(&plan->days);
    strtab_release(&plan->tenants);
}
