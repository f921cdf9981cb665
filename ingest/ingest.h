/* The write path: every route and subcommand turns its input into plain profiles, and joins here.
 * Any thread. */
#ifndef INGEST_INGEST_H
#define INGEST_INGEST_H
#include "pkg/format/format.h"
#include "pkg/model/labels.h"
#include "store/store.h"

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
    struct pool *pool; /* may be NULL */
    struct ingest_limits limits;
    bool go_fixes; /* repair cut stacks, and remove type parameters */
    /* Of the command line's files, which have no client to correct them: any time will do, what
     * can be mended is, and a refusal is neither counted nor logged. */
    bool for_files;
};

struct ingest_item {
    struct profile *profile; /* borrowed, and rewritten; a time of 0 or less becomes now */
    struct labels labels;    /* of the request, in any order; they win over the profile's own */
    /* A digest of what was received, by which a retry is known. Profiles that are all to count
     * need different ones, also when they came in one body. */
    struct hash128 content;
    const struct format *format; /* what it was read as, for ingest_spell_types; may be NULL */
    struct str only_type; /* if not empty, only sample types of this name, as spelled, are stored */
};

/* What was done to the profiles. Counts are added to it. */
struct ingest_report {
    uint64_t samples;
    uint64_t dropped_negative;     /* values; the sample's other values stay */
    uint64_t dropped_empty;        /* samples with no frames */
    uint64_t dropped_bad_location; /* samples */
    uint64_t stacks_cut;           /* samples whose stacks Go cut short */
    uint64_t stacks_repaired;      /* those of them that got their callers back */
};

/* Checks and normalises every item, then stores all of them or none. A permanent fault is
 * STATUS_INVALID_ARGUMENT. `report` may be NULL. Unless the ingester is for files, a failure has
 * been through ingest_refuse. */
bool ingest_write(const struct ingester *ingester, struct str tenant, struct ingest_item *items,
                  size_t count, struct ingest_report *report, struct status *st);

/* The `__name__` of a profile that came with none: the one that its format prescribes, else for
 * pprof one by its sample types, else the format's name. Borrows from `profile` and `format`. */
struct str ingest_default_name(const struct format *format, const struct profile *profile);

/* The same for a pprof. `display_names` maps sample types to the names that are looked at in their
 * place; NULL gives the usual ones. Borrows from both arguments. */
struct str ingest_pprof_name(const struct profile *profile, const struct labels *display_names);

/* Makes the profile's name and types fit into a profile type, as ingest_write does: `_` stands for
 * each `:`, and for each `-` in the name of a sample type. In a format other than pprof it stands
 * for all but letters and digits in a sample type and its unit. */
bool ingest_spell_types(const struct format *format, struct profile *profile, struct status *st);

enum ingest_refusal {
    INGEST_MALFORMED, /* the request or the profile cannot be read */
    INGEST_BAD_LABELS,
    INGEST_BAD_TIME,    /* outside the window */
    INGEST_OVER_LIMIT,  /* of struct ingest_limits */
    INGEST_UNAVAILABLE, /* no fault of the client's: storage or memory */
};

/* Counts a refused request by service and reason, and logs `st` at a bounded rate. Gives false.
 * A reader's STATUS_OUT_OF_RANGE becomes STATUS_INVALID_ARGUMENT, names --max-profile-size and is
 * INGEST_OVER_LIMIT; a code that does not blame the client is INGEST_UNAVAILABLE, and for a client
 * becomes STATUS_UNAVAILABLE. */
bool ingest_refuse(const struct ingester *ingester, struct str tenant, struct str service,
                   enum ingest_refusal reason, struct status *st);
#endif
