/* Reads an uploaded file into a store of its own, in memory. */
#ifndef INGEST_ADHOC_H
#define INGEST_ADHOC_H
#include "ingest/ingester.h"
#include "source/adhoc/content.h"

/* It takes the pool, the limits and the Go fixes of `like`, which must outlast it. */
struct adhoc_loader ingest_adhoc_loader(const struct ingester *like);
#endif
