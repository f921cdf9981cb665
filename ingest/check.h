/* What makes a whole profile unfit to store. Each failure sets the item's `refusal`. */
#ifndef INGEST_CHECK_H
#define INGEST_CHECK_H
#include "ingest/prepared.h"
#include "pkg/format/format.h"

bool check_sizes(struct prepared *item, struct status *st);

/* That the profile's time, and each sample's, lies in the window that the store keeps. */
bool check_times(struct prepared *item, struct status *st);

/* Spells the sample types as they are stored, and checks that they are distinct. */
bool check_types(struct prepared *item, const struct format *format, struct status *st);
#endif
