/* Rewrites a profile's tables into the form that is stored. */
#ifndef INGEST_NORMALIZE_H
#define INGEST_NORMALIZE_H
#include "ingest/prepared.h"

/* Replaces each NUL, and each byte that is not UTF-8, by U+FFFD. */
bool normalize_strings(struct profile *profile, struct status *st);

/* Clears the addresses that have names, since they differ from run to run. */
bool normalize_mappings(struct prepared *item, struct status *st);
#endif
