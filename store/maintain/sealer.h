/* Sealing: a closed head becomes a block for each of its tenants and days, in one commit that also
 * drops its log. Any thread; seals run one at a time.
 *
 * No row may be in two blocks. So a seal leaves out the rows that a block has already, and its
 * commit fails if a block that could have some of them has appeared meanwhile. It then looks again.
 * Rows that it cannot look for, since a block cannot be read, go into blocks that are set aside. So
 * a damaged block holds up no other tenant or service. */
#ifndef STORE_MAINTAIN_SEALER_H
#define STORE_MAINTAIN_SEALER_H
#include "store/catalog/follower.h"

struct sealer;

/* A log of another process or of an earlier run is due once it is older than `takeover_age`.
 * INT64_MIN is at once, and INT64_MAX is never. */
struct sealer *sealer_new(struct catalog *catalog, struct follower *follower, int64_t takeover_age,
                          struct status *st);
void sealer_free(struct sealer *sealer); /* accepts NULL */

/* Seals this process's finished heads, and the other logs that are due; with `all`, closes and
 * seals every other log. One that fails does not hold the others up. */
bool sealer_run(struct sealer *sealer, bool all, struct status *st);

/* Fails if the bucket kept the latest run from sealing. */
bool sealer_check(struct sealer *sealer, struct status *st);

/* Closes a damaged log, seals `head`, which is what can be read of it, and quarantines the log. */
bool sealer_salvage(struct sealer *sealer, struct head *head, struct status *st);

/* Seals a log that is set aside, and says whether it had new rows. One that is damaged stays there,
 * and so does an unlisted one with no new row. */
bool sealer_readmit(struct sealer *sealer, struct aside log, bool *added, struct status *st);
#endif
