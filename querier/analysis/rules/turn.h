/* A turn of one tenant: its rules are read, those that are due are evaluated and sent, and their
 * progress is stored. It ends early if it takes long, so that other tenants get theirs. */
#ifndef RULES_TURN_H
#define RULES_TURN_H
#include "querier/analysis/rules/bookmark.h"
#include "querier/analysis/rules/lease.h"
#include "querier/analysis/rules/options.h"

/* What is remembered between a tenant's turns; {0} but for the name at first. Times are Unix
 * milliseconds. */
struct turn_memory {
    struct str tenant;
    struct bookmarks progress;
    int64_t loaded; /* the lease's `taken` when that was loaded */
    bool is_unsaved;
    int64_t resumed; /* when its rules last could not be read, or the lease was taken */
    size_t first;    /* the rule that comes first */
    int64_t pause;   /* since the last turn, if that failed */

    int64_t next; /* when it wants its next turn */
    int64_t due;  /* when its oldest open minute was or will be due; 0 if it has no rules */
};

/* It sets the deadline of `cancel`. Failures go to the log and the metrics. */
void turn_take(const struct rules_options *options, const struct lease *lease,
               struct cancel *cancel, struct turn_memory *memory);
#endif
