/* A query: the one plain struct that RPCs, routes and the command line fill in. It has been
 * checked, and borrows everything. {0} gives each field below the sides its default. */
#ifndef ENGINE_QUERY_H
#define ENGINE_QUERY_H
#include "pkg/model/profile_type.h"
#include "pkg/model/selection.h"
#include "querier/graph/call_tree/call_tree.h"
#include "querier/graph/functions.h"
#include "querier/graph/view.h"

/* Which samples, and how their stacks are shown. */
struct query_side {
    struct selection selection;
    struct profile_type type;
    const struct view *view;
    bool view_is_applied; /* the source gives its stacks as the view shows them */
    bool is_level;        /* its snapshots are not added up; see census/level.h */
    int64_t start, end;   /* the range in milliseconds, as asked; steps count from its start */
    double seconds;       /* what DIVISOR_SECOND divides by */
};

/* What each side's values are divided by before they are compared. These are the API's numbers. */
enum divisor {
    DIVISOR_UNSET, /* the engine takes it for none */
    DIVISOR_NONE,
    DIVISOR_SHARE,
    DIVISOR_SECOND,
    DIVISOR_SERIES_SECOND,
};

/* Distinct names. */
struct label_names {
    struct str *at;
    size_t len;
};

struct query {
    struct query_side current, baseline;
    bool has_baseline;
    enum divisor divisor;
    bool scales_baseline; /* its values are given at the current side's scale; not for counts */
    bool wants_coverage;  /* otherwise an answer's has only what was removed */
    bool wants_unnamed;   /* that part of it, without the rest */
    int64_t max_nodes;    /* 0 is the default of the kind of answer, and -1 is all */

    /* For tables of functions. The engine sets the divisors. */
    struct functions_query ranking;
    struct label_names group_by; /* of series and heatmaps too */

    struct str function; /* whose details or sandwich are asked for */

    struct call_tree_query call_tree;

    /* For pprof. Under `go_pgo`, other kinds of answer are made from that pprof too. */
    struct {
        int64_t period, time, duration;
        double divisor; /* under DIVISOR_SERIES_SECOND, the engine finds it */
    } header;
    struct {
        bool wanted, aggregate_callees;
        uint32_t keep_locations;
    } go_pgo;

    /* For series and heatmaps. */
    struct {
        int64_t step;  /* milliseconds; at least 1 */
        int64_t limit; /* of groups; below 1 is none */
        bool average;  /* of a step's profiles, in place of their sum */
        bool by_span;  /* a heatmap counts spans in place of profiles */
        bool exemplars;
    } over_time;
};

/* What an answer may hold. More is STATUS_RESOURCE_EXHAUSTED. */
enum {
    QUERY_MAX_ROWS = 1000000,   /* label names, values or sets, or functions */
    QUERY_MAX_POINTS = 2000000, /* of all series together */
    QUERY_MAX_SLOTS = 200000,   /* of all heatmaps together */
    QUERY_MAX_GROUPS = 10000,   /* of a ranking of functions, which merges each one */
};
#endif
