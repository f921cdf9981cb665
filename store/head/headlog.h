/* A head's log: its groups, numbered from 1 without gaps. Each group builds on all before it.
 *
 * How a log lies in a bucket differs between a directory (headlog_file.h) and an object store
 * (headlog_objects.h). The store chooses one when it opens, and everything else goes through this
 * interface. For one thread at a time on each head. */
#ifndef STORE_HEAD_HEADLOG_H
#define STORE_HEAD_HEADLOG_H
#include "pkg/bucket/bucket.h"
#include "store/head/record.h"

/* A log that this process writes. */
struct headlog {
    struct bucket *bucket;
    struct head *head;
    uint64_t size; /* of its file */
    bool closed;   /* it takes no more groups */
};

struct headlog_ops {
    /* Whether other processes write logs in the bucket too. If none does, a log that this process
     * did not write is from an earlier run, and grows no more. */
    bool is_shared;
    int64_t group_interval; /* the least time between groups */

    /* Comes before the log enters the manifest. NULL if a log begins with its first group. */
    bool (*create)(const struct headlog *log, struct status *st);

    /* Makes the record of the head's next group durable. STATUS_ABORTED says that another process
     * closed the log, and that the group is not in it. A failure may set `closed`. */
    bool (*append)(struct headlog *log, struct str record, struct time_range times,
                   struct status *st);

    /* Brings a copy up to date. Damage is no failure here: it is noted in the head, for those who
     * need that part. Call it through headlog_follow. */
    bool (*follow)(struct bucket *bucket, struct head *head, struct status *st);

    /* Also finds the damage that following cannot see; a log that is being deleted seems damaged
     * too. With `close`, a sound log then grows no more. NULL if following sees everything. */
    bool (*audit)(struct bucket *bucket, struct head *head, bool close, struct status *st);

    /* Makes sure that a damaged log grows no more, without reading what follows the damage. NULL if
     * it cannot have a writer. */
    bool (*close_damaged)(struct bucket *bucket, const struct head *head, struct status *st);

    /* Whether the object is one that deleting its log leaves in place. NULL if there is none. */
    bool (*outlives_log)(const struct bucket_entry *entry);
};

/* Writes the head's next group. `record` is LOG_HEADER_SIZE bytes to be filled in, and then the
 * payload. */
bool headlog_write(const struct headlog_ops *ops, struct headlog *log, struct buf *record,
                   struct time_range times, struct status *st);

bool headlog_follow(const struct headlog_ops *ops, struct bucket *bucket, struct head *head,
                    struct status *st);

/* Whether an object in a log's folder is an END, as its size tells. */
bool headlog_is_end(const struct bucket_entry *entry);

/* Deletes it in both forms, since a store may have been moved with it. An END stays in place: it is
 * what stops a writer that wakes up late. */
bool headlog_delete(struct bucket *bucket, const struct hash128 *id, struct status *st);
#endif
