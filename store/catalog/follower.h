/* Keeps a catalog's copies of logs up to date: those of other processes in a shared bucket, and
 * those of an earlier run in a directory. Any thread.
 *
 * One thread at a time reads logs. Those who arrive meanwhile wait, and share its outcome. A
 * thread's current cancel ends its own wait or its own reading, and nobody else's. */
#ifndef STORE_CATALOG_FOLLOWER_H
#define STORE_CATALOG_FOLLOWER_H
#include "store/catalog/catalog.h"

struct follower;

/* Where no other process writes, it reads every log now, and never again. With `eager`, it keeps up
 * with other processes before the first snapshot is asked for. */
struct follower *follower_new(struct catalog *catalog, bool eager, struct status *st);
void follower_free(struct follower *follower); /* accepts NULL */

/* Makes sure that the catalog has all that others had acknowledged at `moment`, on the steady
 * clock. */
bool follower_catch_up(struct follower *follower, int64_t moment, struct status *st);

/* For a minute after this, or after a snapshot, it keeps so close behind the writers that a query
 * need not wait for the bucket. */
void follower_expect_queries(struct follower *follower);

/* A snapshot in which others' writes are at most half a second behind or, with `latest`, whole. */
struct catalog_snapshot *follower_snapshot(struct follower *follower, bool latest,
                                           struct status *st);

/* To be called by one thread, three times a second or so. While no query is expected, it does
 * something only once in `idle_period`. */
bool follower_keep_up(struct follower *follower, int64_t idle_period, struct status *st);

/* Reads a log to its end, after which it grows no more. Damage is STATUS_DATA_LOSS, unless the log
 * turns out to have been sealed meanwhile. */
bool follower_close_log(struct follower *follower, struct head *head, struct status *st);

/* Reads every byte of a log, and fails in the same way. *sound is a head with all of it that can be
 * read, or NULL; release it either way. */
bool follower_check_log(struct follower *follower, struct head *head, struct head **sound,
                        struct status *st);
#endif
