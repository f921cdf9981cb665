/* The write path: every route and subcommand turns its input into plain profiles, and joins here.
 * Any thread. */
#ifndef INGEST_INGEST_H
#define INGEST_INGEST_H
#include "pkg/format/format.h"
#include "pkg/model/labels.h"
#include "store/store.h"

/* 0 is no limit. A refusal names the limit, the value and the flag. */
struct ingest_limits {
    size_t profile_bytes; /* --max-profile-bytes: after decompression */
    size_t samples;       /* --max-samples */
    size_t frames;        /* --max-frames: of one stack */
    size_t labels;        /* --max-labels: of one series */
};

#define INGEST_DEFAULT_LIMITS ((struct ingest_limits){64 << 20, 1000000, 8192, 128})

/* What lasts as long as the process. Everything is borrowed. */
struct ingester {
    struct store *store;
    struct pool *pool; /* may be NULL */
    struct ingest_limits limits;
    bool go_fixes; /* repair cut stacks, and remove type parameters */
    bool any_time; /* for files: no time is too old or too far ahead */
};

struct ingest_item {
    struct profile *profile; /* borrowed, and rewritten; a time of 0 or less becomes now */
    struct labels labels;    /* of the request, in any order; they win over the profile's own */
    struct hash128 content;  /* a digest of what was received, by which a retry is known */
};

/* What was done to the profiles. Counts are added to it. */
struct ingest_report {
    uint64_t samples;
    uint64_t dropped_negative, dropped_empty, dropped_bad_location;
    uint64_t stacks_cut, stacks_repaired;
};

/* Checks and normalises every item, then stores all of them or none. A permanent fault is
 * STATUS_INVALID_ARGUMENT. `report` may be NULL. */
bool ingest_write(const struct ingester *ingester, struct str tenant, struct ingest_item *items,
                  size_t count, struct ingest_report *report, struct status *st);

/* The `__name__` of a profile that came with none: the one that its format prescribes, else for
 * pprof one by its sample types, else the format's name. Borrows from `profile` and `format`. */
struct str ingest_default_name(const struct format *format, const struct profile *profile);
#endif
