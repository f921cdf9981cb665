/* The formats that an answer can be written in, for the command line and for export. A new one is a
 * row and a function in output.c. */
#ifndef ENGINE_OUTPUT_H
#define ENGINE_OUTPUT_H
#include "pkg/format/units.h"
#include "querier/engine/answer.h"

struct output_options {
    struct measure measure;
    struct str title;
    int width;                   /* in pixels; 0 is the default */
    bool is_inverted;            /* the view puts the leaf first */
    const struct cancel *cancel; /* may be NULL */
    enum functions_order order;  /* that a table was ranked in */
};

enum output_feature {
    OUTPUT_COMPARES = 1, /* it can show a baseline; the caller refuses one otherwise */
    OUTPUT_DIVIDES = 2,  /* it shows changes, and so needs divisors */
    OUTPUT_BINARY = 4,
    OUTPUT_AS_API = 8,   /* a table as the API's JSON */
    OUTPUT_FOR_PGO = 16, /* for Go's compiler, which needs frames just as they were recorded */
    OUTPUT_SCALES = 32,  /* it lists the values of both sides, and can have the baseline's scaled */
};

struct output {
    bool (*write)(const struct answer *answer, const struct output_options *options,
                  struct buf *out, struct status *st);
    enum answer_kind kind; /* what it is written from */
    unsigned features;
    const char *content_type;
    const char *endings[3]; /* of file names; the first is the usual one */
};

/* Both in the same order. The first is the top table, and the names end with NULL. */
extern const char *const output_names[];
extern const struct output outputs[];

/* The one with the longest ending that fits; NULL if none does. */
const struct output *output_for_file(struct str name);

/* Refuses a view or a limit that would spoil the format. */
bool output_check(const struct output *output, const struct view_options *view, int64_t max_nodes,
                  struct status *st);

/* Makes the query ask for what the format shows: `max_nodes` rows, only divisors that it uses, and
 * the short stacks of PGO. */
void output_adjust(const struct output *output, struct query *query);
#endif
