/* An answer of SelectFindings, in lines for people. */
#ifndef FINDINGS_TEXT_H
#define FINDINGS_TEXT_H
#include "cmd/findings/showing.h"

/* A regression, an outlier or a leak. */
bool finding_is_fault(const Querier__V1__Finding *finding);

/* The findings, faults first, and then what was looked at. Of each type it names at most `limit`
 * services that could not be judged, or all if that is -1. */
bool findings_write_text(const struct inquiry *inquiry,
                         const Querier__V1__SelectFindingsResponse *answer, int64_t limit,
                         struct buf *out, struct status *st);
#endif
