/* Bringing back all that is in the trash, and what is sound again of the quarantine. */
#ifndef STORE_MAINTAIN_UNDELETE_H
#define STORE_MAINTAIN_UNDELETE_H
#include "store/maintain/progress.h"
#include "store/maintain/recovery.h"
#include "store/maintain/sealer.h"

/* Unless the wish has an age, a shortening of the store's that put blocks in the trash is undone.
 * What is still too old stays there. */
bool undelete_all(struct catalog *catalog, struct sealer *sealer, const struct policy_wish *wish,
                  struct recovery *recovery, const struct progress *progress, struct status *st);

/* Makes those rows of unlisted objects live that the store lacks, as they were acknowledged once.
 * It looks at what was set aside after *examined on the manifest's clock, and advances that. */
bool undelete_strays(struct catalog *catalog, struct sealer *sealer, int64_t *examined,
                     const struct progress *progress, struct status *st);
#endif
