/* The formats that a sum of profiles can be written in, for the command line and for export. A new
 * one is a row and a function in output.c. */
#ifndef ENGINE_OUTPUT_H
#define ENGINE_OUTPUT_H
#include "pkg/format/units.h"
#include "pkg/model/callgraph.h"
#include "pkg/model/flamegraph.h"
#include "pkg/model/profile.h"
#include "querier/graph/functions.h"
#include "querier/graph/view.h"

/* Where the samples come from. Only what the format needs is called for, and is then owned. */
struct output_source {
    /* The view of the whole sum, TREE_BY_NAME; joined, if there is a baseline. */
    struct tree *(*tree)(void *arg, struct status *st);
    /* The whole sum before the view, TREE_BY_LINE. */
    struct tree *(*lines)(void *arg, struct status *st);
    /* The view as pprof with its header, cut to `max_nodes` if that is above 0. */
    struct profile *(*profile)(void *arg, int64_t max_nodes, struct status *st);
    /* Of a comparison. `tree` is the joined one, or NULL if a function below stood in for it. */
    bool (*divisors)(void *arg, const struct tree *tree, struct divisors *out, struct status *st);

    /* All or none: for a source that has these ready, so that no tree is needed. */
    bool (*functions)(void *arg, int64_t limit, struct function_table *out, struct status *st);
    bool (*callgraph)(void *arg, struct callgraph *out, struct status *st);
    bool (*flamegraph)(void *arg, struct flamegraph *out, struct status *st);
};

struct output_request {
    const struct output_source *source;
    void *arg;
    const struct view *view;
    struct measure measure;
    int64_t max_nodes;              /* 0 is the format's default, and -1 is all */
    struct functions_query ranking; /* for top, whose limit and divisors are set from the above */
    struct str title;
    int width;                   /* in pixels; 0 is the default */
    const struct cancel *cancel; /* may be NULL */
};

enum output_feature {
    OUTPUT_COMPARES = 1, /* it can show a baseline; the caller refuses one otherwise */
    OUTPUT_BINARY = 2,
};

struct output_job;

struct output {
    bool (*write)(struct output_job *job, struct buf *out, struct status *st);
    unsigned features;
    const char *content_type;
    const char *endings[3]; /* of file names; the first is the usual one */
};

/* Both in the same order. The first is the top table, and the names end with NULL. */
extern const char *const output_names[];
extern const struct output outputs[];

/* The one with the longest ending that fits; NULL if none does. */
const struct output *output_for_file(struct str name);

bool output_write(const struct output *output, const struct output_request *request,
                  struct buf *out, struct status *st);
#endif
