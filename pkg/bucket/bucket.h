/* Where all state lives: named objects, in a directory or an object store. Any thread may call
 * anything, and every call blocks (between pool_wait_begin and pool_wait_end).
 *
 * Keys are relative paths of letters, digits and `. _ - / ! * ' ( )`, with no part empty, `.` or
 * `..`, and no key is a folder of another. A write that returns true is durable, and a reader sees
 * an object whole or not at all. Every message names the object. Beside STATUS_INVALID_ARGUMENT for
 * a bad key and STATUS_RESOURCE_EXHAUSTED for memory, the failures are:
 *
 *   STATUS_NOT_FOUND            there is no such object
 *   STATUS_FAILED_PRECONDITION  a conditional write lost, or an earlier try of it won
 *   STATUS_PERMISSION_DENIED    a write to a bucket that was opened read only
 *   STATUS_DATA_LOSS            the object is shorter than the range asked for
 *   STATUS_UNAVAILABLE          anything else, a full disk included. A write that fails so may
 *                               still have happened, or may yet: read to learn which. */
#ifndef BUCKET_BUCKET_H
#define BUCKET_BUCKET_H
#include "pkg/base/buf.h"
#include "pkg/bucket/object.h"

struct bucket;

/* Creates the directory if need be, locks it against other processes, and clears away unfinished
 * uploads. What a killed process left unsynced is made durable. It opens on a full disk too. */
struct bucket *bucket_open_directory(const char *path, struct status *st);

/* Another program's directory, read only. It must exist, and is neither locked nor changed. A file
 * may be seen half written. While the directory itself is gone, listings fail. */
struct bucket *bucket_open_foreign_directory(const char *path, struct status *st);

/* On the counted heap, until it is closed. Objects can only be got whole, put, deleted and listed.
 */
struct bucket *bucket_open_memory(struct status *st);

struct bucket_remote_options { /* {0} gives the defaults */
    /* Nanoseconds for which a request may stall; 0 is 3 seconds. A call fails when the store has
     * been silent or failing for about twice as long. */
    int64_t timeout;
    bool read_only;  /* checks at the start only that it can read, and so needs no right to write */
    bool is_foreign; /* the same, and it refuses every write */
    bool may_ask_metadata; /* the cloud's metadata service, if there are no other credentials */
};

#define BUCKET_URLS "s3://NAME/PREFIX, gs://NAME/PREFIX or azure://CONTAINER/PREFIX"
#define BUCKET_URL_WITH_SECRET \
    "a URL with @ or ? is not the name of a bucket; credentials go in variables of the " \
    "environment"

bool bucket_is_url(const char *text); /* whether it has one of those schemes */

/* The prefix is optional, and the rest comes from the environment, as docs/buckets.md says. That
 * must not change while the bucket is open. It checks that the store honours conditional writes,
 * and refuses one that does not, with STATUS_FAILED_PRECONDITION. Bad settings are
 * STATUS_INVALID_ARGUMENT. */
struct bucket *bucket_open_remote(const char *url, const struct bucket_remote_options *options,
                                  struct status *st);

void bucket_close(struct bucket *bucket); /* accepts NULL */

/* The path or the URL, for messages. */
const char *bucket_name(const struct bucket *bucket);

/* Whether other processes may use it too. One that is not shared can append. */
bool bucket_is_shared(const struct bucket *bucket);

/* Whether it is an object store, where a request is slow and an object appears whole. */
bool bucket_is_remote(const struct bucket *bucket);

/* A count that grows whenever a write fails for want of room. */
uint64_t bucket_times_full(const struct bucket *bucket);

/* Appends the whole object to `out`, or on failure nothing. `version` may be NULL. */
bool bucket_get(struct bucket *bucket, const char *key, struct buf *out,
                struct bucket_version *version, struct status *st);

/* As bucket_get, unless the object is still at *version: then *changed is false and nothing is
 * transferred. Otherwise *version is updated. An empty version text matches nothing. */
bool bucket_get_if_changed(struct bucket *bucket, const char *key, struct buf *out,
                           struct bucket_version *version, bool *changed, struct status *st);

/* All side by side, so each needs an `out` of its own. An absent object is no failure. After a
 * failure, any `out` may have been given a part of its object. */
bool bucket_get_many(struct bucket *bucket, struct bucket_getting *gettings, size_t count,
                     struct status *st);

/* Fills each range, side by side where that is faster. */
bool bucket_read(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                 size_t count, struct status *st);

/* As bucket_read for each, all side by side. A failure names its object. */
bool bucket_read_many(struct bucket *bucket, const struct bucket_reading *readings, size_t count,
                      struct status *st);

/* Writes only if the object is at version `expected`, or, for NULL, does not exist. `written` may
 * be NULL. */
bool bucket_put(struct bucket *bucket, const char *key, struct str bytes,
                const struct bucket_version *expected, struct bucket_version *written,
                struct status *st);

/* Only where not shared. Creates the object if need be, drops whatever it holds past `offset`, and
 * writes there. Without `durable`, the bytes last only as far as the system's cache does. A failure
 * leaves the object cut back to `offset`, unless that fails too. One thread at a time for a key. */
bool bucket_append(struct bucket *bucket, const char *key, uint64_t offset, struct str bytes,
                   bool durable, struct status *st);

/* A large object with a key of its own, written in bounded memory by one thread. It appears when
 * it is finished. After a failure it can only be freed. Free the upload either way: that
 * abandons an unfinished one. */
struct bucket_upload;
struct bucket_upload *bucket_upload_new(struct bucket *bucket, const char *key, struct status *st);
bool bucket_upload_write(struct bucket_upload *upload, struct str bytes, struct status *st);
bool bucket_upload_finish(struct bucket_upload *upload, struct status *st);
void bucket_upload_free(struct bucket_upload *upload); /* accepts NULL */

bool bucket_delete(struct bucket *bucket, const char *key, struct status *st); /* absent is fine */

/* Absent is fine. After a failure, any of them may be gone. */
bool bucket_delete_many(struct bucket *bucket, const char *const *keys, size_t count,
                        struct status *st);

/* Every object below `prefix`, which ends in `/` or is empty, in no set order. An entry lasts for
 * the call. `visit` may use the bucket, and its failure ends the listing. */
bool bucket_list(struct bucket *bucket, const char *prefix,
                 bool (*visit)(void *arg, const struct bucket_entry *entry, struct status *st),
                 void *arg, struct status *st);

/* As bucket_list, but only the keys that sort after `after`, byte by byte. That is compared with
 * whole keys, and need not be one. It is cheapest for an `after` that has only letters, digits and
 * slashes past the prefix: then next to nothing that is passed over is fetched or looked into. */
bool bucket_list_after(struct bucket *bucket, const char *prefix, const char *after,
                       bool (*visit)(void *arg, const struct bucket_entry *entry,
                                     struct status *st),
                       void *arg, struct status *st);

/* As bucket_list, but the folders directly below `prefix`, each once, as a whole prefix that ends
 * in `/`. Some kinds of bucket give empty folders too. */
bool bucket_list_folders(struct bucket *bucket, const char *prefix,
                         bool (*visit)(void *arg, const char *folder, struct status *st), void *arg,
                         struct status *st);
#endif
