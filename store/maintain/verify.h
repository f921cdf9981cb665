/* Checking all that is stored. It reads past the cache. */
#ifndef STORE_MAINTAIN_VERIFY_H
#define STORE_MAINTAIN_VERIFY_H
#include "store/maintain/sealer.h"
#include "store/maintain/verification.h"

/* Every live block and log, and the blocks that wait. Damage is reported, and is no failure. */
bool verify_all(struct catalog *catalog, struct follower *follower, struct sealer *sealer,
                struct verification *verification, const struct progress *progress,
                struct status *st);
#endif
