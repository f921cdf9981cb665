/* Tables of functions and their details, as the JSON of SelectFunctions and SelectFunctionDetails.
 * Of the coverage, they tell only what the view removed. Both heed the thread's current cancel. */
#ifndef API_JSON_FUNCTIONS_H
#define API_JSON_FUNCTIONS_H
#include "pkg/base/buf.h"
#include "pkg/model/functions.h"

/* `by_total` says which value the rows were ranked by, and so which one's change they have. */
bool api_json_write_table(const struct function_table *table, bool by_total, struct buf *out,
                          struct status *st);

/* What the details are a part of. */
struct details_context {
    int64_t total, baseline_total, removed, baseline_removed;
    double scale; /* of the baseline; 0 if there is none */
};

bool api_json_write_details(const struct function_details *details, struct details_context context,
                            struct buf *out, struct status *st);
#endif
