/* Bringing back all that is in the trash, and what is sound again of the quarantine. */
#ifndef STORE_MAINTAIN_UNDELETE_H
#define STORE_MAINTAIN_UNDELETE_H
#include "store/maintain/progress.h"
#include "store/maintain/recovery.h"
#include "store/maintain/sealer.h"

/* Unless the wish has an age, the store's age limit is lifted if it would take them again. What is
 * too old for the wish's stays in the trash. */
bool undelete_all(struct catalog *catalog, struct sealer *sealer, const struct policy_wish *wish,
                  struct recovery *recovery, const struct progress *progress, struct status *st);
#endif
