/* Keeps a catalog's copies of logs up to date: those of other processes in a shared bucket, and
 * those of an earlier run in a directory. Any thread.
 *
 * One thread at a time reads logs. Those who arrive meanwhile wait, and share its outcome. */
#ifndef STORE_CATALOG_FOLLOWER_H
#define STORE_CATALOG_FOLLOWER_H
#include "pkg/sys/pool.h"
#include "store/catalog/catalog.h"

struct follower;

/* Where no other process writes, it reads every log now, and never again. With `eager`, it keeps up
 * with other processes before the first snapshot is asked for. `pool` may be NULL. */
struct follower *follower_new(struct catalog *catalog, struct pool *pool, bool eager,
                              struct status *st);
void follower_free(struct follower *follower); /* accepts NULL */

/* Makes sure that the catalog has all that others had acknowledged at `moment`, on the steady
 * clock. */
bool follower_catch_up(struct follower *follower, int64_t moment, struct status *st);

/* Whether it has ever done so. */
bool follower_has_caught_up(struct follower *follower);

/* A snapshot in which others' writes are at most half a second behind or, with `latest`, whole. */
struct catalog_snapshot *follower_snapshot(struct follower *follower, bool latest,
                                           struct status *st);

/* To be called every second or so, so that no query has much to catch up on. */
bool follower_keep_up(struct follower *follower, struct status *st);

/* Reads all of a log; with `close` it then grows no more. Damage is STATUS_DATA_LOSS, unless the
 * log turns out to have been sealed meanwhile. */
bool follower_check_log(struct follower *follower, struct head *head, bool close,
                        struct status *st);
#endif
