/* What operators see of the write path: metrics, and the log of refusals (see ingest_refuse). */
#ifndef INGEST_ACCOUNT_H
#define INGEST_ACCOUNT_H
#include "ingest/ingest.h"

/* Counts one profile that was stored, and adds its figures to `total`, which may be NULL. */
void account_accepted(struct str service, const struct ingest_report *one,
                      struct ingest_report *total);
#endif
