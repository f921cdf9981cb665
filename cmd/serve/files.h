/* The files that are named to `fornax serve`. */
#ifndef SERVE_FILES_H
#define SERVE_FILES_H
#include "ingest/ingester.h"
#include "pkg/sys/flags.h"

/* Stores each as the service that its name spells, so that it ends now. The ingester's limits and
 * quotas do not apply. */
bool serve_load_files(const struct ingester *ingester, const struct flag_list *paths,
                      struct status *st);
#endif
