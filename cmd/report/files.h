/* Files as a side of a report. They take the server's own path: ingest, a store in memory, and the
 * engine. */
#ifndef REPORT_FILES_H
#define REPORT_FILES_H
#include "cmd/report/filters.h"
#include "cmd/report/side.h"

/* Reads the files side by side, and tells the user what was skipped or repaired. The first file
 * settles the type. Every file must have it, in the same unit. The pool must outlive the side. */
struct report_side *files_open(const struct files_settings *settings, const char *const *paths,
                               size_t count, struct type_wish type, struct pool *pool,
                               struct status *st);

/* The two sides of a file that has both. Free *before first; a failure leaves both NULL. */
bool files_open_sides(const struct files_settings *settings, const char *path, struct pool *pool,
                      struct report_side **before, struct report_side **after, struct status *st);
#endif
