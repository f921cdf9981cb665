/* --symbols and --debuginfod-url, for the commands that name native code. */
#ifndef CMD_SYMBOL_SOURCES_H
#define CMD_SYMBOL_SOURCES_H
#include "pkg/sys/flags.h"
#include "symdb/native/library.h"

struct symbol_sources {
    struct flag_list paths, urls;
    int64_t timeout;
    uint64_t max_size;
};

extern const struct flag symbol_source_flags[];

/* For a command's `check`. */
bool symbol_sources_check(const struct symbol_sources *sources, struct status *st);

/* For a command that runs once: it waits for every file, and tells the user of any trouble. *out is
 * NULL if no source was named. */
bool symbol_sources_open(const struct symbol_sources *sources, struct library **out,
                         struct status *st);

/* For a server, whose queries wait for at most `patience`. `bucket` may be NULL. */
struct library *symbol_sources_serve(const struct symbol_sources *sources, struct bucket *bucket,
                                     int64_t patience, struct status *st);
#endif
