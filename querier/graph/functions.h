/* Exact answers about functions. Results borrow from the tree, and are left empty by a failure.
 * The tree is any, as inference_apply_view gives it, with or without a baseline. */
#ifndef GRAPH_FUNCTIONS_H
#define GRAPH_FUNCTIONS_H
#include "pkg/base/regex.h"
#include "pkg/model/functions.h"
#include "pkg/model/tree.h"

enum functions_order { FUNCTIONS_BY_SELF, FUNCTIONS_BY_TOTAL };

/* Which changes rank first. */
enum functions_direction { FUNCTIONS_EITHER_WAY, FUNCTIONS_INCREASES, FUNCTIONS_DECREASES };

struct functions_query { /* {0} is every function, by self */
    enum functions_order order;
    const struct regex *filter; /* keeps the names that it matches in part; may be NULL */
    int64_t limit;              /* below 1 is none */

    /* A tree with a baseline is ranked by the change of self or of total. */
    struct divisors divisors;
    enum functions_direction direction;
    bool by_larger_side; /* or else by the larger of the sides' values */
};

/* Largest first; ties go by the other of the two values, then by name. `tree` is TREE_BY_NAME. */
bool functions_top(const struct tree *tree, const struct functions_query *query,
                   const struct cancel *cancel, struct function_table *out, struct status *st);

/* Its two steps: the rows, less some that the limit will cut, and then their order and the limit.
 */
bool functions_list(const struct tree *tree, const struct functions_query *query,
                    const struct cancel *cancel, struct function_table *out, struct status *st);
bool functions_rank(const struct functions_query *query, struct function_table *table,
                    struct status *st);

/* `tree` is TREE_BY_LINE. */
bool functions_details(const struct tree *tree, struct str name, const struct cancel *cancel,
                       struct function_details *out, struct status *st);
#endif
