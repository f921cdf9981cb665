/* A head's log: its groups, numbered from 1 without gaps. In a directory they are appended to one
 * file; in a shared bucket each is an object, written only if absent, so that anyone can close the
 * log by putting an END at the next number. For one thread at a time on each head. */
#ifndef STORE_HEAD_LOG_H
#define STORE_HEAD_LOG_H
#include "store/head/head.h"

enum { LOG_HEADER_SIZE = 56 }; /* an END has this size, and every group is larger */

/* Comes before the log enters the manifest. */
bool headlog_create(struct bucket *bucket, const struct head *head, struct status *st);

/* Writes the head's next group, durably. `record` is LOG_HEADER_SIZE bytes to be filled in, then
 * the payload. STATUS_ABORTED says that the log was closed, and the group is not in it. After any
 * failure in a shared bucket, nothing more may be written to this log. */
bool headlog_write(struct bucket *bucket, struct head *head, struct buf *record,
                   struct time_range times, struct status *st);

/* Brings a copy up to date. Damage is no failure here: it is noted in the head, for those who need
 * that part. */
bool headlog_follow(struct bucket *bucket, struct head *head, struct status *st);

/* The same in a shared bucket, where only a listing tells a lost group from the end of the log; a
 * log that is being deleted seems damaged too. With `close`, a sound log then grows no more. */
bool headlog_audit(struct bucket *bucket, struct head *head, bool close, struct status *st);

/* Makes sure that a damaged log grows no more, without reading what follows the damage. */
bool headlog_close_damaged(struct bucket *bucket, const struct head *head, struct status *st);

/* Brings a copy up to date from the content of a file. Sets how many bytes of a torn tail were
 * dropped. */
bool headlog_replay_file(struct str bytes, const char *name, struct head *head, size_t *torn,
                         struct status *st);

/* Leaves an END in place: it is what stops a writer that wakes up late. */
bool headlog_delete(struct bucket *bucket, const struct hash128 *id, struct status *st);
#endif
