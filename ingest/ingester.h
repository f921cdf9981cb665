/* The settings of the write path, and the store that it writes to. */
#ifndef INGEST_INGESTER_H
#define INGEST_INGESTER_H
#include "pkg/sys/pool.h"
#include "store/store.h"
#include "tenant/limits.h"

/* 0 is no limit. A refusal names the limit, the value and the flag. */
struct ingest_limits {
    size_t profile_bytes; /* --max-profile-size: after decompression */
    size_t samples;       /* --max-samples */
    size_t frames;        /* --max-frames: of one stack */
    size_t labels;        /* --max-labels: of one series */
    size_t label_bytes;   /* --max-label-size: of one name or value */
};

/* What lasts as long as the process. Everything is borrowed. */
struct ingester {
    struct store *store;
    struct pool *pool;     /* may be NULL */
    struct pushed *pushed; /* NULL stores cumulative profiles as they are */
    struct quotas *quotas; /* NULL without --limits-file */
    struct ingest_limits limits;
    bool go_fixes; /* repair cut stacks, and remove type parameters */
    /* Set for the command line's files, which have no client that could correct them. Any time is
     * accepted, bad labels and type names are repaired, and a refusal is neither counted nor
     * logged. */
    bool for_files;
    bool splits_snapshots; /* by sample times, for a caller that only adds them up */
};
#endif
