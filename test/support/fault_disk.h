/* A disk under the directory bucket that fails when told to, and forgets what was not synced when
 * its power is cut. The files are real, in a temporary directory; syncs are only recorded, so it is
 * quick. Any thread. It takes nothing from the counted heap.
 *
 *     for (uint64_t n = 1;; n++) {
 *         struct fault_disk *disk = fault_disk_new(n);
 *         fault_disk_cut_power(disk, n);
 *         ... fault_disk_open, work until something fails, bucket_close ...
 *         bool struck = fault_disk_struck(disk);
 *         fault_disk_restart(disk);
 *         ... fault_disk_open, check, bucket_close ...
 *         fault_disk_free(disk);
 *         if (!struck)
 *             break;
 *     }
 */
#ifndef TEST_SUPPORT_FAULT_DISK_H
#define TEST_SUPPORT_FAULT_DISK_H
#include "pkg/bucket/bucket.h"

struct fault_disk;

enum fault_calls {
    FAULT_WRITE = 1,
    FAULT_SYNC = 2,
    FAULT_RENAME = 4,
    FAULT_CREATE = 8, /* of a file or a folder */
    FAULT_TRUNCATE = 16,
    FAULT_DELETE = 32,
    FAULT_ANY_CHANGE = 63,
    FAULT_READ = 64, /* also opening what exists */
};

struct fault_disk *fault_disk_new(uint64_t seed);
void fault_disk_free(struct fault_disk *disk); /* deletes the files */

struct bucket *fault_disk_open(struct fault_disk *disk, struct status *st);

/* The bucket's directory. A power cut undoes changes made there behind the disk's back. */
const char *fault_disk_path(const struct fault_disk *disk);

/* The next three each replace the fault that was planned before. `n` counts from 1, from now. */

/* The n-th of `calls` fails with `error`, such as ENOSPC or EIO, once. A write may leave some of
 * its bytes. An n of 0 plans nothing. */
void fault_disk_fail(struct fault_disk *disk, unsigned calls, uint64_t n, int error);

/* From the n-th change on, or from now for 0, every call fails until fault_disk_restart. After a
 * kill the files stay as they are, and a later power cut still takes what was not synced. */
void fault_disk_cut_power(struct fault_disk *disk, uint64_t n);
void fault_disk_kill(struct fault_disk *disk, uint64_t n);

bool fault_disk_struck(struct fault_disk *disk); /* whether the planned fault has happened */

/* With the bucket closed. Drops the plan, and calls work again. If power was cut, unsynced writes
 * and directory entries are, by the seed, dropped, kept or torn. */
void fault_disk_restart(struct fault_disk *disk);

/* While full, writing and creating fail with ENOSPC. */
void fault_disk_set_full(struct fault_disk *disk, bool full);

/* While set, reads and writes move only some of their bytes at a time. */
void fault_disk_set_short(struct fault_disk *disk, bool is_short);
#endif
