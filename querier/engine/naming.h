/* From a slice's stack numbers to frames that people read.
 *
 * Naming is the costly step of a first query, so it is done once for all of a slice's stacks, and
 * kept in the slice's cache under its id and the detail. A slice's symbols only grow, so names made
 * for a later slice of the same id serve an earlier one too. Those with too few stacks are
 * replaced, and so are those of native code whose files have other tables of names by now. */
#ifndef ENGINE_NAMING_H
#define ENGINE_NAMING_H
#include "querier/graph/view.h"
#include "source/source.h"

/* The sparse tree of the slice's sums, whose `values` it may take over. */
struct tree *naming_tree(const struct slice *slice, struct stack_sums *sums,
                         enum tree_detail detail, const struct scan *scan, struct status *st);

/* For each of the slice's stacks, whether the view keeps it. Release it with mem_free. */
bool *naming_kept_stacks(const struct slice *slice, const struct view *view,
                         const struct scan *scan, struct status *st);

/* The slice's own `symbols`, with the names that the scan's library has for their addresses. `out`
 * is {0} at first; release it either way. */
bool naming_symbols(const struct slice *slice, const struct scan *scan, struct symdb_ref *out,
                    struct status *st);

/* Lends the names of all of the slice's stacks to `use`. */
bool naming_lend(const struct slice *slice, const struct scan *scan,
                 bool (*use)(void *arg, const struct stack_names *names, struct status *st),
                 void *arg, struct status *st);

/* Waits for the slice's native names as any query does. It is STATUS_UNAVAILABLE if a file that may
 * give some is then still being fetched or read. A file that nobody has is no failure. */
bool naming_require_symbols(const struct slice *slice, const struct scan *scan, struct status *st);

/* `needs` without the symbols, if the slice's names are at hand. */
unsigned naming_needs(const struct slice *slice, enum tree_detail detail, unsigned needs);
#endif
