#include "querier/analysis/pooling.h"

#include "pkg/base/size.h"

enum { POOLS = 24, MOST_KINDS = 48 };

static struct roster with_steps_of(const struct roster *whole) {
    struct roster out = {.step_count = whole->step_count,
                         .width = whole->width,
                         .times = whole->times,
                         .interval = whole->interval};
    memcpy(out.cuts, whole->cuts, sizeof out.cuts);
    return out;
}

bool roster_part(const struct roster *whole, size_t part, size_t count, struct roster *out,
                 struct status *st) {
    *out = with_steps_of(whole);
    for (size_t i = part; i < whole->members.len; i += count) {
        struct member member = whole->members.at[i];
        const struct cell *cells = &whole->cells.at[member.first_cell];
        member.first_cell = (uint32_t)out->cells.len;
        for (size_t j = 0; j < member.cell_count; j++) {
            struct cell cell = cells[j];
            cell.member = (uint32_t)out->members.len;
            if (!vec_push(&out->cells, cell, st))
                return false;
        }
        if (!vec_push(&out->members, member, st))
            return false;
    }
    return true;
}

/* Members of the same cohorts are dealt out among a few pools. One would not do: the differences
 * between pools stand in for those between instances. */
static bool assign_pools(const struct roster *whole, uint32_t *cohorts, struct ids *pool_of,
                         struct status *st) {
    struct numtab kinds = {0}, pools = {0};
    struct ids turns = {0};
    bool ok = vec_resize(pool_of, whole->members.len, st);
    for (*cohorts = UINT32_MAX; ok; *cohorts >>= 2) { /* the last are given up first */
        numtab_release(&kinds);
        for (size_t i = 0; ok && i < whole->members.len && kinds.len <= MOST_KINDS; i++)
            ok =
                numtab_intern(&kinds, whole->members.at[i].cohorts & *cohorts, &pool_of->at[i], st);
        if (kinds.len <= MOST_KINDS)
            break;
    }
    ok = ok && vec_resize(&turns, kinds.len, st);
    for (size_t i = 0; ok && i < whole->members.len; i++) {
        uint32_t kind = pool_of->at[i], each = (uint32_t)size_max(POOLS / kinds.len, 1);
        ok = numtab_intern(&pools, numtab_pair(kind, turns.at[kind]++ % each), &pool_of->at[i], st);
    }
    numtab_release(&kinds);
    numtab_release(&pools);
    vec_release(&turns);
    return ok;
}

bool roster_pool(const struct roster *whole, struct roster *out, struct ids *pool_of,
                 struct status *st) {
    *out = with_steps_of(whole);
    uint32_t cohorts;
    if (!assign_pools(whole, &cohorts, pool_of, st))
        return false;
    for (size_t i = 0; i < whole->members.len; i++) {
        const struct member *member = &whole->members.at[i];
        if (pool_of->at[i] == out->members.len && !vec_push(&out->members, *member, st))
            return false;
        out->members.at[pool_of->at[i]].cohorts &= cohorts;
        time_range_add(&out->members.at[pool_of->at[i]].times, member->times);
    }
    for (uint32_t i = 0; i < out->members.len; i++)
        if (!roster_add_cells(out, i, st))
            return false;
    for (const struct cell *c = whole->cells.at; c < whole->cells.at + whole->cells.len; c++) {
        const struct member *pool = &out->members.at[pool_of->at[c->member]];
        struct cell *sum = &out->cells.at[member_cell(pool, c->step)];
        sum->profiles += c->profiles;
        sum->seconds += c->seconds;
        sum->total += c->total;
        time_range_add(&sum->times, c->times);
    }
    return true;
}
