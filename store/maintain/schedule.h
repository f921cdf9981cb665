/* Choosing which blocks to merge. Only neighbours in time, of one tenant and day, are merged. While
 * a day still gets blocks, four or more are merged once none of them is over half of their size, so
 * a row is rewritten about log2(blocks) times. When it has settled, it becomes as few as may be;
 * but a large block is rewritten only to take in an eighth of its size or more, so that a late
 * profile does not rewrite its day. */
#ifndef STORE_MAINTAIN_SCHEDULE_H
#define STORE_MAINTAIN_SCHEDULE_H
#include "store/catalog/terms.h"

struct schedule_rules {
    uint64_t block_size; /* no merge makes a larger block */
    int64_t settle_time; /* a day that got no block for this long has settled */
    bool all_settled;    /* and each day becomes as few as may be, whatever that costs */
    bool renews;         /* a settled block of format 1 is rewritten, even alone */
    /* An unsettled merge waits for two blocks of each, so that more writers do not have a row
     * rewritten more often. */
    size_t writers;
    /* The sizes that retention keeps to, which make blocks smaller. */
    int64_t store_size;        /* 0 is no limit */
    const struct terms *terms; /* may be NULL */
};

/* The merges that are due. Their inputs are `blocks`, one run after the other. {0} is empty. */
struct schedule {
    struct block_metas blocks;
    struct ids lengths;
    int64_t bytes;
};

/* Sorts `candidates`, and borrows their tenants. Release the schedule either way. */
bool schedule_make(struct block_metas *candidates, const struct schedule_rules *rules,
                   struct schedule *out, struct status *st);
void schedule_release(struct schedule *schedule);
#endif
