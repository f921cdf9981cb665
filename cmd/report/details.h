/* One function's lines, callers and callees, as text for people or as JSON. */
#ifndef REPORT_DETAILS_H
#define REPORT_DETAILS_H
#include "querier/engine/answer.h"

/* All take an ANSWER_DETAILS. A function that no selected sample has is STATUS_NOT_FOUND. */
bool details_check(const struct query *query, const struct answer *answer, struct status *st);
void details_write(const struct query *query, const struct answer *answer, struct buf *out);
bool details_write_json(const struct query *query, const struct answer *answer, struct buf *out,
                        struct status *st);
#endif
