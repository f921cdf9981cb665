/* Checking all that is stored. It reads past the cache. */
#ifndef STORE_MAINTAIN_VERIFY_H
#define STORE_MAINTAIN_VERIFY_H
#include "pkg/base/cancel.h"
#include "store/maintain/sealer.h"
#include "store/maintain/verification.h"

/* Reads every byte, and adds every rollup up again. A block that is missing is STATUS_DATA_LOSS
 * too. */
bool verify_block(const struct catalog *catalog, const struct block_meta *block,
                  const struct cancel *cancel, struct status *st);

/* Every listed block and log. Damage is reported, and is no failure. */
bool verify_all(struct catalog *catalog, struct follower *follower, struct sealer *sealer,
                struct verification *verification, const struct progress *progress,
                struct status *st);
#endif
