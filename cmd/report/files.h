/* Files as a source. They take the server's own path: ingest, a store in memory, and the querier.
 */
#ifndef REPORT_FILES_H
#define REPORT_FILES_H
#include "cmd/report/source.h"
#include "pkg/sys/flags.h"

struct files_settings {
    const char *select, *range, *format;
    struct flag_list pid_comm;
    int columns;
    uint64_t sample_rate;
    bool no_go_fixes;
};

extern const struct flag files_flags[];

/* For a command's `check`. */
bool files_check(const struct files_settings *settings, struct status *st);

/* Whether any of them was given. */
bool files_has_flags(const struct files_settings *settings);

/* Reads the files side by side, and tells the user what was skipped or repaired. The first file
 * settles the type. Every file must have it, in the same unit. */
struct source *files_open(const struct files_settings *settings, const char *const *paths,
                          size_t count, struct type_wish type, struct status *st);

/* The two sides of a file that has both. Free *before first; a failure leaves both NULL. */
bool files_open_sides(const struct files_settings *settings, const char *path,
                      struct source **before, struct source **after, struct status *st);
#endif
