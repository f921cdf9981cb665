/* Keeps a set of loaded and judged objects in step with the bucket. One thread at a time. */
#ifndef PYROSCOPE_CATALOG_TRACKER_H
#define PYROSCOPE_CATALOG_TRACKER_H
#include "source/pyroscope/catalog/objects.h"
#include "source/pyroscope/catalog/watch.h"

struct tracker { /* ready with its origin and its watch's bucket set */
    const struct origin *origin;
    struct watch watch;
    struct objects objects;
    int64_t generation;  /* grows when the set of objects changes */
    bool has_changed;    /* the objects or their verdicts have; the caller clears it */
    bool is_behind;      /* something has been seen that calls for a whole listing */
    bool may_lack_files; /* which one more listing would find */
};

/* Lists what is new, or with `whole` the whole bucket, and loads and judges that. After a success
 * the objects have each profile once. A failure keeps the work that was done. */
bool tracker_update(struct tracker *tracker, bool whole, struct status *st);
void tracker_release(struct tracker *tracker);
#endif
