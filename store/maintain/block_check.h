/* Reading every byte of a block, past the cache, and adding every rollup up again. */
#ifndef STORE_MAINTAIN_BLOCK_CHECK_H
#define STORE_MAINTAIN_BLOCK_CHECK_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

struct block_findings {   /* {0} is empty; it borrows the block's meta, and must not be moved */
    struct status damage; /* the first; STATUS_OK if there is none */
    bool is_missing;
    bool is_lost;           /* it is missing, or has no sound footer */
    struct block_meta meta; /* of its partitions, if they are known from the spare footer */
    struct slices sound;
    VEC(const struct partition *) damaged;
};

/* Damage is no failure. Release the findings either way. */
bool block_examine(const struct catalog *catalog, const struct block_meta *block,
                   const struct cancel *cancel, struct block_findings *out, struct status *st);
void block_findings_release(struct block_findings *findings);

/* Gives `found` a line for the damage, and one for each partition that it takes. */
void block_findings_tell(const struct block_findings *findings,
                         void (*found)(void *arg, const char *damage), void *arg);

/* Here damage is STATUS_DATA_LOSS, and so is a block that is missing. */
bool block_check(const struct catalog *catalog, const struct block_meta *block,
                 const struct cancel *cancel, struct status *st);
#endif
