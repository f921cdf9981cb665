/* Services are merged side by side, and added up in the order of their names, so that the rounding
 * is always the same. */
#include "querier/engine/comparison.h"

#include <math.h>

#include "querier/graph/tree_sum.h"

/* In nanoseconds: the time that an instance's profiles cover, or for a level, that it was there. */
static wide time_of(const struct side *side, size_t instance) {
    return side->asked->is_level ? side->level.present.at[instance]
                                 : instance_covered(&side->census.instances.at[instance]);
}

/* Seconds; or for a level, the mean number of instances. */
static double divisor_of_time(const struct side *side, wide time) {
    int64_t unit = side->asked->is_level ? side->level.covered : CLOCK_SECOND;
    return time ? (double)((long double)time / unit) : 0;
}

double comparison_divisor(const struct query *query, const struct side *side, int64_t total) {
    wide time = 0;
    switch (query->divisor) {
    case DIVISOR_SERIES_SECOND:
        for (size_t i = 0; i < side->census.instances.len; i++)
            time += time_of(side, i);
        return divisor_of_time(side, time);
    case DIVISOR_SECOND: /* a level is a mean over time already */
        return side->asked->is_level ? 1 : side->asked->seconds;
    case DIVISOR_SHARE:
        return (double)total;
    default:
        return 1;
    }
}

struct divisors comparison_divisors(const struct query *query, const struct side sides[SIDES],
                                    const struct tree *tree) {
    return (struct divisors){comparison_divisor(query, &sides[CURRENT], tree->total),
                             query->has_baseline
                                 ? comparison_divisor(query, &sides[BASELINE], tree->baseline_total)
                                 : 0};
}

static bool has_several_services(const struct side *side) {
    const struct instance *instances = side->census.instances.at, *first = NULL;
    for (size_t i = 0; i < side->census.instances.len; i++) {
        if (!time_of(side, i))
            continue;
        if (first && instances[i].service != first->service)
            return true;
        first = &instances[i];
    }
    return false;
}

bool comparison_is_by_service(const struct query *query, const struct side sides[SIDES]) {
    return query->has_baseline && query->divisor == DIVISOR_SERIES_SECOND &&
           (has_several_services(&sides[CURRENT]) || has_several_services(&sides[BASELINE]));
}

/* What one function has in one service. */
struct share {
    uint32_t row;
    int64_t self, total;
};

struct service {
    struct str name;
    wide times[SIDES]; /* 0 on a side that lacks it */

    struct tree *scaled;
    VEC(struct share) shares[SIDES];
};

struct services {
    VEC_OF(struct service);
    const struct side *sides;
    struct form form;

    double scale_of_gone; /* for those that only the baseline has */
    const struct regex *filter;
    struct strtab rows; /* their names */
};

static int compare_services(const void *a, const void *b) {
    return str_compare(((const struct service *)a)->name, ((const struct service *)b)->name);
}

static bool list_services(struct services *services, struct status *st) {
    struct strtab names = {0};
    bool ok = true;
    for (int s = 0; s < SIDES; s++) {
        const struct side *side = &services->sides[s];
        for (size_t i = 0; ok && i < side->census.instances.len; i++) {
            struct str name = side->census.seen.services.at[side->census.instances.at[i].service];
            uint32_t id;
            ok = strtab_intern(&names, name, &id, st) &&
                 (id < services->len || vec_push(services, (struct service){.name = name}, st));
            if (ok)
                services->at[id].times[s] += time_of(side, i);
        }
    }
    strtab_release(&names);
    return ok &&
           cancel_sort(services->at, services->len, sizeof *services->at, compare_services, st);
}

static void release_services(struct services *services) {
    for (size_t i = 0; i < services->len; i++) {
        tree_free(services->at[i].scaled);
        vec_release(&services->at[i].shares[CURRENT]);
        vec_release(&services->at[i].shares[BASELINE]);
    }
    vec_release(services);
    strtab_release(&services->rows);
}

static double scale_of(const struct side sides[SIDES], const wide times[SIDES]) {
    return divisors_scale((struct divisors){divisor_of_time(&sides[CURRENT], times[CURRENT]),
                                            divisor_of_time(&sides[BASELINE], times[BASELINE])});
}

/* A service that is gone has no size to be scaled to, and takes the scale of those that stayed. If
 * none did, the sides are of different services, and are taken as wholes. */
static double scale_of_gone(const struct services *services) {
    wide stayed[SIDES] = {0}, all[SIDES] = {0};
    for (const struct service *at = services->at; at < services->at + services->len; at++) {
        for (int s = 0; s < SIDES; s++) {
            all[s] += at->times[s];
            stayed[s] += at->times[CURRENT] && at->times[BASELINE] ? at->times[s] : 0;
        }
    }
    return scale_of(services->sides, stayed[CURRENT] ? stayed : all);
}

/* It rounds running sums, so that many small values keep their weight. */
static struct tree *scaled_tree(struct tree *tree, double scale, struct status *st) {
    if ((long double)tree->total * scale >= 0x1p63L) {
        (void)tree_overflow(st);
        return NULL;
    }
    int64_t sum = 0, rounded = 0;
    for (uint32_t i = 0; i < tree->count; i++) {
        sum += tree->self[i];
        tree->self[i] = tree->self[i] ? llroundl((long double)sum * scale) - rounded : 0;
        rounded += tree->self[i];
    }
    return tree_with_values(tree, tree->self, st);
}

bool comparison_scale(const struct query *query, const struct side sides[SIDES],
                      struct tree *trees[SIDES], struct status *st) {
    struct divisors divisors = {
        comparison_divisor(query, &sides[CURRENT], trees[CURRENT]->total),
        comparison_divisor(query, &sides[BASELINE], trees[BASELINE]->total)};
    if (!tree_tidy(&trees[BASELINE], st))
        return false;
    struct tree *recorded = trees[BASELINE];
    trees[BASELINE] = scaled_tree(recorded, divisors_scale(divisors), st);
    tree_free(recorded);
    return trees[BASELINE] != NULL;
}

static bool scale_service(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct services *services = arg;
    struct service *service = &services->at[i];
    if (!service->times[BASELINE])
        return true;
    struct tree *tree = side_merge(&services->sides[BASELINE], services->form, &service->name, st);
    double scale = service->times[CURRENT] ? scale_of(services->sides, service->times)
                                           : services->scale_of_gone;
    service->scaled = tree ? scaled_tree(tree, scale, st) : NULL;
    tree_free(tree);
    return service->scaled != NULL;
}

struct tree *comparison_scaled_baseline(const struct side sides[SIDES], struct form form,
                                        struct status *st) {
    const struct side *baseline = &sides[BASELINE];
    struct services services = {.sides = sides, .form = form};
    struct cache_pins pins = {0};
    struct tree_sum sum = {0};
    /* Each service is a query of its own, and would make requests of its own. */
    bool ok = list_services(&services, st) &&
              read_ahead(baseline->reader, &baseline->selection, NEED_SUM | NEED_SYMBOLS,
                         view_detail(baseline->asked->view, form.detail), &pins, st);
    services.scale_of_gone = scale_of_gone(&services);
    ok =
        ok && pool_for(baseline->reader->querier->pool, services.len, scale_service, &services, st);
    cache_pins_release(&pins);
    for (size_t i = 0; ok && i < services.len; i++) {
        struct tree *tree = services.at[i].scaled;
        services.at[i].scaled = NULL;
        ok = !tree || tree_sum_add(&sum, tree, st);
    }
    struct tree *tree = ok ? tree_sum_finish(&sum, st) : NULL;
    tree_sum_release(&sum);
    release_services(&services);
    return tree;
}

static bool count_service(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct services *services = arg;
    struct service *service = &services->at[i / SIDES];
    const struct side *side = &services->sides[i % SIDES];
    if (!service->times[i % SIDES])
        return true;
    int64_t removed;
    struct function_table table = {0};
    struct tree *tree = side_view(side, side_merge(side, services->form, &service->name, st),
                                  services->form, &removed, st);
    bool ok = tree && functions_list(tree, &(struct functions_query){.filter = services->filter},
                                     side->reader->cancel, &table, st);
    for (size_t j = 0; ok && j < table.rows.len; j++) {
        const struct function_row *row = &table.rows.at[j];
        struct share share = {.self = row->cost.self, .total = row->cost.total};
        if (strtab_find(&services->rows, row->name, &share.row))
            ok = vec_push(&service->shares[i % SIDES], share, st);
    }
    function_table_release(&table);
    tree_free(tree);
    return ok;
}

static void add_shares(const struct services *services, const struct service *service, int s,
                       struct function_table *table) {
    double divisor = divisor_of_time(&services->sides[s], service->times[s]);
    for (size_t i = 0; i < service->shares[s].len; i++) {
        const struct share *share = &service->shares[s].at[i];
        struct rates *rates = &table->rows.at[share->row].rates;
        *(s == CURRENT ? &rates->self : &rates->baseline_self) += (double)share->self / divisor;
        *(s == CURRENT ? &rates->total : &rates->baseline_total) += (double)share->total / divisor;
    }
}

bool comparison_add_rates(const struct side sides[SIDES], struct form form,
                          const struct regex *filter, struct function_table *table,
                          struct status *st) {
    struct services services = {.sides = sides, .form = form, .filter = filter};
    bool ok = list_services(&services, st);
    uint32_t id;
    for (size_t i = 0; ok && i < table->rows.len; i++)
        ok = cancel_step(0, st) && strtab_intern(&services.rows, table->rows.at[i].name, &id, st);
    ok = ok &&
         pool_for(sides->reader->querier->pool, SIDES * services.len, count_service, &services, st);
    for (size_t i = 0; ok && i < SIDES * services.len; i++)
        add_shares(&services, &services.at[i / SIDES], (int)(i % SIDES), table);
    for (size_t i = 0; ok && i < table->rows.len; i++)
        function_row_compare_rates(&table->rows.at[i]);
    table->rates = sides->asked->is_level ? RATES_OF_INSTANCE : RATES_OF_INSTANCE_SECOND;
    release_services(&services);
    return ok;
}
