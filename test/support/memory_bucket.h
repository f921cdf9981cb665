/* A shared bucket in memory, which behaves as S3 does. Each store in a test uses the same objects
 * through a handle of its own, which can be made to fail. Any thread. It takes nothing from the
 * counted heap. A request is a get, a read, a put, a delete, a list, or the finish of an upload. */
#ifndef TEST_SUPPORT_MEMORY_BUCKET_H
#define TEST_SUPPORT_MEMORY_BUCKET_H
#include "pkg/bucket/bucket.h"

struct memory_objects;

struct memory_objects *memory_objects_new(void);
void memory_objects_free(struct memory_objects *objects); /* once its handles are closed */

/* Makes every object seem older by `duration`. */
void memory_objects_age(struct memory_objects *objects, int64_t duration);

struct bucket *memory_bucket_open(struct memory_objects *objects); /* ends with bucket_close */

enum memory_fault {
    MEMORY_FAIL_BEFORE,  /* STATUS_UNAVAILABLE, and nothing happened */
    MEMORY_FAIL_AFTER,   /* STATUS_UNAVAILABLE, but it took effect */
    MEMORY_FAIL_RETRIED, /* a put wins and is told it lost, to its own first try; else as AFTER */
    MEMORY_DIE_BEFORE,   /* as the first two, and the handle is cut off from then on */
    MEMORY_DIE_AFTER,
};

/* The n-th request from now, counting from 1, meets `fault`. 0 plans nothing. */
void memory_bucket_fail(struct bucket *bucket, uint64_t n, enum memory_fault fault);
bool memory_bucket_struck(struct bucket *bucket); /* whether that has happened */

/* While cut off, every request fails before it takes effect. */
void memory_bucket_cut_off(struct bucket *bucket, bool cut_off);

/* `hook` runs before each request, on its thread and with no lock held, so it can let others act
 * while this handle's owner is frozen. `operation` is "get", "read", "put", "delete", "list" or
 * "upload". NULL removes it. */
void memory_bucket_set_hook(struct bucket *bucket,
                            void (*hook)(void *arg, const char *operation, const char *key),
                            void *arg);

struct memory_counts {
    uint64_t requests, gets, reads, puts, deletes, lists, uploads;
    uint64_t bytes_got, bytes_read; /* by gets; by reads */
};
struct memory_counts memory_bucket_counts(struct bucket *bucket); /* since it was opened */
#endif
