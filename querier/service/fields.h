/* From the fields of a request, as text and numbers, to a checked query. Messages and the
 * parameters of routes both come this way. A bad field is STATUS_INVALID_ARGUMENT, and the message
 * names it as the API does. What comes out borrows from the fields and from the context. */
#ifndef SERVICE_FIELDS_H
#define SERVICE_FIELDS_H
#include "querier/service/context.h"

/* What a request may hold. */
enum {
    FIELDS_MAX_IDS = 100000,      /* in one list of profile, span or trace IDs */
    FIELDS_MAX_CALL_SITE = 8192,  /* frames */
    FIELDS_MAX_LABEL_NAMES = 256, /* in group_by and label_names */
    FIELDS_MAX_MATCHERS = 64,     /* selectors in `matchers` */
};

/* A repeated string. */
struct texts {
    char *const *at;
    size_t len;
};

/* What one side is about. */
struct side_fields {
    const char *type, *selector;
    int64_t start, end; /* Unix milliseconds */
    struct texts profile_ids, span_ids, trace_ids;
    struct view_options view;
    bool sum_snapshots;
};

/* A query has one side or two, and a context holds no more. */
bool fields_read_side(struct context *context, const struct side_fields *fields,
                      struct query_side *out, struct status *st);

/* For findings: only the type, the selector and the range. The first two may be empty. */
bool fields_read_search(struct context *context, const struct side_fields *fields,
                        struct selection *out, struct status *st);

/* Sets the current side, and the pprof header that goes with it. */
bool fields_read_current(struct context *context, const struct side_fields *fields,
                         struct query *query, struct status *st);

/* Where a baseline differs from the current side. An empty selector, or two times of 0, do not. */
struct baseline_fields {
    const char *selector;
    int64_t start, end;
};

bool fields_read_baseline(struct context *context, const struct side_fields *current,
                          struct baseline_fields baseline, struct query *query, struct status *st);

/* Once the sides stand: checks a divisor, and sets the default in place of none. */
bool fields_read_divisor(int divisor, struct query *query, struct status *st);

/* The same where a comparison is made only on request. */
bool fields_read_optional_divisor(int divisor, struct query *query, struct status *st);

/* For labels: every series that all the selectors match. An empty one matches everything. The
 * selection's selector is the context's first. */
bool fields_read_matchers(struct context *context, struct texts matchers, int64_t start,
                          int64_t end, struct selection *out, struct status *st);

/* In the order given, without repeats. */
bool fields_read_label_names(struct context *context, const char *field, struct texts texts,
                             struct label_names *out, struct status *st);

/* For a count in which 0 is the default and -1 is all. */
bool fields_check_count(const char *field, int64_t count, struct status *st);

/* For an enum whose values run from 0 to `last`. */
bool fields_check_enum(const char *field, int value, int last, struct status *st);
#endif
