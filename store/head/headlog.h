/* A head's log: its groups, numbered from 1 without gaps. Each group builds on all before it.
 *
 * How a log lies in a bucket differs between a directory (headlog_file.h) and an object store
 * (headlog_objects.h). The store chooses one when it opens, and everything else goes through this
 * interface. For one thread at a time on each head. */
#ifndef STORE_HEAD_HEADLOG_H
#define STORE_HEAD_HEADLOG_H
#include "store/head/record.h"
#include "store/object/fetch.h"

/* A log that this process writes. */
struct headlog {
    struct bucket *bucket;
    struct head *head;
    uint64_t size;       /* of its file, or of its objects since the last recap */
    uint64_t count_size; /* of the file of its count */
    bool closed;         /* it takes no more groups */
};

/* How much of a log is read, where that is a choice. */
enum log_depth {
    LOG_INDEXES,    /* what tells which rows there are */
    LOG_WITH_TAIL,  /* also the newest samples and symbols, into the cache */
    LOG_EVERY_BYTE, /* to check them */
};

struct headlog_ops {
    /* Whether other processes write logs in the bucket too. If none does, a log that this process
     * did not write is from an earlier run, and grows no more. */
    bool is_shared;
    int64_t group_interval; /* the least time between groups */

    /* Comes before the log enters the manifest. NULL if a log begins with its first group. */
    bool (*create)(const struct headlog *log, struct status *st);

    /* Makes the head's next group, which has those admitted runs, durable. STATUS_ABORTED says that
     * another process closed the log, and that the group is not in it. A failure may set `closed`.
     */
    bool (*append)(struct headlog *log, const struct head_runs *runs, struct status *st);

    /* Records outside an own log how many groups it has, if that is due, so that the loss of its
     * end is noticed. For one thread, now and then. NULL if appending does it. */
    bool (*count)(struct bucket *bucket, struct head *head, struct status *st);

    /* Brings copies up to date, and passes over heads that are own or spoiled. Damage is no failure
     * here: it is noted in the head, for those who need that part. */
    bool (*follow)(struct fetcher fetcher, struct head *const *heads, size_t count,
                   enum log_depth depth, struct status *st);

    /* Also finds the damage that following cannot see; a log that is being deleted seems damaged
     * too. With `close`, a sound log then grows no more. NULL if following sees everything. */
    bool (*audit)(struct fetcher fetcher, struct head *head, enum log_depth depth, bool close,
                  struct status *st);

    /* Makes sure that a damaged log grows no more, without reading what follows the damage. NULL if
     * it cannot have a writer. */
    bool (*close_damaged)(struct bucket *bucket, const struct head *head, struct status *st);
};

/* Fills in the header of the head's next group: the first LOG_HEADER_SIZE bytes of `record`, which
 * `payload_size` bytes follow. */
bool headlog_finish_record(const struct headlog *log, enum record_kind kind, struct buf *record,
                           size_t payload_size, struct time_range times, struct status *st);

/* Whether an object in a log's folder is an END, as its size tells. */
bool headlog_is_end(const struct bucket_entry *entry);

bool headlog_size(struct bucket *bucket, const struct hash128 *id, int64_t *size,
                  struct status *st);

/* Deletes it with its count, and in both forms, since a store may have been moved with it. An END
 * stays in place: it is what stops a writer that wakes up late. */
bool headlog_delete(struct bucket *bucket, const struct hash128 *id, struct status *st);
#endif
