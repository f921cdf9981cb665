/* Files, loaded into a store in memory. */
#ifndef REPORT_LOADING_H
#define REPORT_LOADING_H
#include "cmd/report/filters.h"
#include "pkg/base/clock.h"
#include "pkg/format/types.h"
#include "store/store.h"

/* The sample type of the left side, in a file that has two. */
#define LOADING_BEFORE "before"

/* Every file is moved so that it starts within this second, which makes --range one selection. */
#define LOADING_EPOCH (1000000000 * CLOCK_SECOND)

struct loading_request {
    const char *const *paths;
    size_t count;
    struct type_wish type;
    bool both_sides; /* LOADING_BEFORE is needed too */
    bool go_fixes;
    const struct filters *filters;
    struct pool *pool;
};

struct loaded { /* {0} is empty */
    struct store *store;
    /* One for each thread, as tenants share no lock and no symbols. */
    VEC(struct str) tenants;
    struct profile_type type;
    int64_t period, time, duration; /* as in struct report_side */
    double divisor;                 /* likewise */
    struct arena text;
};

/* Release it after a failure too. */
bool loading_run(const struct loading_request *request, struct loaded *out, struct status *st);
void loaded_release(struct loaded *loaded);
#endif
