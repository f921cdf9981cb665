/* One side of a query, from its selection to its whole tree under its view. */
#ifndef ENGINE_SIDE_H
#define ENGINE_SIDE_H
#include "querier/engine/census/level.h"
#include "querier/engine/query.h"

/* The tree that a kind of answer is made from. */
struct form {
    enum tree_detail detail;
    bool upright;   /* the view's `invert` is not applied */
    bool counts;    /* functions are counted, so inferred frames are kept apart */
    bool is_untidy; /* it may be sparse or loose; `counts` needs this */
    bool ignores_call_site;
};

struct side { /* {0} may be closed; it must not be moved */
    const struct reader *reader;
    const struct query_side *asked;
    struct selection selection; /* for sums; that of a level has its weights */
    struct census census;       /* empty unless the query needs it */
    struct level level;
    struct coverage coverage;
    bool counts_unnamed;
};

/* It borrows the reader and the query. Close it either way. */
bool side_open(struct side *side, const struct reader *reader, const struct query *query,
               const struct query_side *asked, struct status *st);
void side_close(struct side *side);

/* The sum, in enough detail for the view, and perhaps sparse. Unless `service` is NULL, it is the
 * sum of only that service, named as in the census: its tenant, a NUL and its name. */
struct tree *side_merge(const struct side *side, struct form form, const struct str *service,
                        struct status *st);

/* Takes such a sum over, applies the view, and sets *removed to the value that the view took away.
 * `sum` may be the NULL of an earlier failure, which it passes on. */
struct tree *side_view(const struct side *side, struct tree *sum, struct form form,
                       int64_t *removed, struct status *st);

/* The same for a tree that needs no view. */
struct tree *side_shape(struct tree *tree, struct form form, const struct cancel *cancel,
                        struct status *st);

/* Adds the sum's stacks that have addresses in place of names to the side's coverage, if the query
 * wants that, and gives the sum back. It takes NULL as side_view does. */
struct tree *side_cover(struct side *side, struct tree *sum, struct status *st);

/* All three steps, for the whole side. What was removed goes into its coverage. */
struct tree *side_tree(struct side *side, struct form form, struct status *st);
#endif
