/* Splits a profile's samples into the rows that the store takes. */
#ifndef INGEST_ROWS_H
#define INGEST_ROWS_H
#include "ingest/prepared.h"

/* Groups the `count` listed samples by series and time, into `rows` and `spans`. */
bool rows_build(struct prepared *item, const uint32_t *samples, size_t count, struct status *st);
#endif
