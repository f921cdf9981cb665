/* --pyroscope-bucket and --cut-over, and the source that they make. */
#ifndef SERVE_PYROSCOPE_H
#define SERVE_PYROSCOPE_H
#include "cmd/storage.h"
#include "source/pyroscope/beside.h"
#include "source/pyroscope/pyroscope.h"

struct pyroscope_settings {
    const char *bucket;
    struct flag_list cut_overs;
    const char *sole_tenant; /* no flag; NULL with --multi-tenant */
};

extern const struct flag pyroscope_flags[];

/* For a command's `check`. */
bool pyroscope_check(const struct pyroscope_settings *settings,
                     const struct storage_settings *storage, struct status *st);

struct serve_pyroscope { /* all of it is owned; {0} may be closed */
    struct bucket *bucket;
    struct cache *cache;
    struct pyroscope *pyroscope;
    struct cut_overs cut_overs;
    struct beside beside;
};

/* Close it either way. */
bool serve_pyroscope_open(struct serve_pyroscope *self, const struct pyroscope_settings *settings,
                          const struct storage_settings *storage, size_t cache_size,
                          struct status *st);
void serve_pyroscope_close(struct serve_pyroscope *self);

/* The source that answers from Pyroscope's bucket and, unless it is NULL, from `store` too. */
struct source *serve_pyroscope_source(struct serve_pyroscope *self, struct source *store);
#endif
