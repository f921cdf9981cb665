/* A block or a log that the manifest sets aside: it is not live, but is not deleted either. */
#ifndef STORE_CATALOG_ASIDE_H
#define STORE_CATALOG_ASIDE_H
#include "store/block/block_meta.h"

enum aside_reason {
    /* The trash, which is emptied after a day. */
    ASIDE_EXPIRED,  /* retention has no more use for it */
    ASIDE_UNLISTED, /* a sweep found it, and cannot know whether it is needed */

    ASIDE_DAMAGED, /* the quarantine; what is sound of it has been copied out */
    /* Acknowledged rows that a damaged block may have too. Queries that need them fail. */
    ASIDE_WAITING,
    ASIDE_MISSING, /* it was given up, and a copy may yet be put back */

    ASIDE_EVICTED, /* in the trash too: it was beyond its tenant's size */
    ASIDE_REASONS
};

extern const char *const aside_reason_names[ASIDE_REASONS];

enum aside_form { ASIDE_BLOCK, ASIDE_BARE_BLOCK, ASIDE_LOG, ASIDE_FORMS };

struct aside {
    struct block_meta meta; /* unless the form is ASIDE_BLOCK, only the id and the size */
    enum aside_reason reason;
    enum aside_form form;
    int64_t since; /* on the manifest's clock; a commit sets it */
};

struct asides {
    VEC_OF(struct aside);
};

static inline bool aside_is_retired(const struct aside *aside) { /* by retention */
    return aside->reason == ASIDE_EXPIRED || aside->reason == ASIDE_EVICTED;
}

static inline bool aside_is_trash(const struct aside *aside) {
    return aside_is_retired(aside) || aside->reason == ASIDE_UNLISTED;
}

static inline bool aside_is_quarantined(const struct aside *aside) {
    return aside->reason == ASIDE_DAMAGED || aside->reason == ASIDE_MISSING;
}

/* Whether the block ends after the horizon. The margin of a minute keeps processes whose clocks
 * differ a little from undoing each other's work. */
static inline bool aside_is_within(const struct aside *aside, int64_t horizon) {
    return aside->meta.times.max - CLOCK_MINUTE >= horizon;
}

/* Whether it expired but is young enough to keep after all, because the retention or the clock has
 * changed since. */
static inline bool aside_is_regretted(const struct aside *aside, int64_t horizon) {
    return aside->reason == ASIDE_EXPIRED && aside_is_within(aside, horizon);
}

void aside_encode(const struct aside *aside, struct buf *out);
bool aside_decode(struct cursor *in, struct aside *aside); /* the tenant borrows `in` */

bool asides_add_blocks(struct asides *asides, const struct block_metas *blocks,
                       enum aside_reason reason, struct status *st);
#endif
