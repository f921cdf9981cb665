/* One function's lines, callers and callees, as text for people. */
#ifndef REPORT_DETAILS_H
#define REPORT_DETAILS_H
#include "querier/engine/answer.h"

/* Of an ANSWER_DETAILS. A function that no selected sample has is STATUS_NOT_FOUND. */
bool details_write(const struct query *query, const struct answer *answer, struct buf *out,
                   struct status *st);
#endif
