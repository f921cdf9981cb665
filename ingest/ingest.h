/* The write path: every route and subcommand turns its input into plain profiles, and joins here.
 * Any thread. */
#ifndef INGEST_INGEST_H
#define INGEST_INGEST_H
#include "ingest/account.h"
#include "ingest/ingester.h"
#include "ingest/names.h"

struct ingest_item {
    struct profile *profile; /* borrowed, and rewritten; a time of 0 or less becomes now */
    struct labels labels;    /* of the request, in any order; they win over the profile's own */
    /* A digest of what was received, by which a retry is known. Profiles that are all to count
     * need different ones, also when they came in one body. */
    struct hash128 content;
    const struct format *format; /* what it was read as, for ingest_spell_types; may be NULL */
    struct str only_type; /* if not empty, only sample types of this name, as spelled, are stored */
    uint32_t
        message; /* for ingest_write_sound: the number of what the client sent as one profile */
    /* For pushed_write: it counts from the start of its process, up to `recorded` (0 is now). */
    bool is_cumulative;
    int64_t recorded;
};

/* Checks and normalises every item, then stores all of them or none. A permanent fault is
 * STATUS_INVALID_ARGUMENT. `report` may be NULL. Unless the ingester is for files, a failure has
 * been through ingest_refuse, and it is one if there were samples and none could be kept. */
bool ingest_write(const struct ingester *ingester, struct str tenant, struct ingest_item *items,
                  size_t count, struct ingest_report *report, struct status *st);

/* The messages that were left out of a request. {0} is none. */
struct ingest_rejects {
    size_t count;
    struct status first;
};

/* Counts and logs one more, through ingest_refuse. */
void ingest_reject(const struct ingester *ingester, struct str tenant, struct str service,
                   enum ingest_refusal reason, struct ingest_rejects *rejects,
                   struct status *cause);

/* As ingest_write, but a permanent fault of an item costs only those of its `message`, which are
 * its neighbours. They are added to `rejects`. It fails if there are rejects and nothing else. */
bool ingest_write_sound(const struct ingester *ingester, struct str tenant,
                        struct ingest_item *items, size_t count, struct ingest_rejects *rejects,
                        struct status *st);
#endif
