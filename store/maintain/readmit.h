/* Making blocks live again. A client may have sent their profiles once more meanwhile, and no row
 * may be in two blocks. So each is listed as it is, or rewritten without the rows that are live. */
#ifndef STORE_MAINTAIN_READMIT_H
#define STORE_MAINTAIN_READMIT_H
#include "store/catalog/catalog.h"
#include "store/maintain/progress.h"
#include "store/maintain/recovery.h"

struct admission {
    const struct catalog *catalog;
    const struct manifest *live;
    const struct cancel *cancel; /* may be NULL */
    struct block_metas *added;   /* to which it appends */
};

/* Blocks must come in this order: by tenant and day, and the largest first. */
int readmit_compare(const void *left, const void *right);
bool readmit_block(const struct admission *admission, const struct block_meta *block,
                   struct status *st);

struct aside_choice {
    bool (*takes)(const struct aside_choice *choice, const struct manifest *manifest,
                  const struct aside *aside);
    struct policy policy; /* these two are for `takes` */
    int64_t after;
};

/* Readmits the chosen blocks among those set aside, in one commit. One that cannot be, for damage
 * to itself or to a live block, stays and is reported. An unlisted one with no new row stays too.
 */
bool readmit_asides(struct catalog *catalog, const struct aside_choice *choice,
                    struct recovery *recovery, const struct progress *progress, struct status *st);

/* The block of an aside that is no log. *description holds what had to be read for it. */
struct block_description;
const struct block_meta *aside_describe(const struct catalog *catalog, const struct aside *aside,
                                        struct block_description *description, struct status *st);
#endif
