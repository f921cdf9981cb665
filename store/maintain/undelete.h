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

struct stray_watch {          /* {0} is ready; any thread */
    _Atomic int64_t examined; /* what was set aside up to this time on the manifest's clock */
    _Atomic int64_t retry_at; /* on the steady clock, if damage was in the way; or 0 */
};

/* Makes those rows of unlisted objects live that the store lacks, as they were acknowledged once.
 * It looks at each object once, or now and then while damage is in the way. */
bool undelete_strays(struct catalog *catalog, struct sealer *sealer, struct stray_watch *watch,
                     const struct progress *progress, struct status *st);
#endif
