/* A folder of the bucket for small objects that are rewritten, each of which ends in its checksum.
 * They are no part of the store. Any thread. */
#ifndef TOTALS_SHELF_H
#define TOTALS_SHELF_H
#include "pkg/base/hash.h"
#include "pkg/bucket/bucket.h"

struct shelf_options {
    struct bucket *bucket; /* borrowed */
    const char *folder;    /* a constant, which ends in a slash */
    int64_t keep;          /* how long an object lasts that nobody writes */
    int64_t first_sweep;   /* how long after the start it may first be removed */
};

struct shelf;

struct shelf *shelf_new(const struct shelf_options *options, struct status *st);
void shelf_free(struct shelf *shelf); /* accepts NULL */

/* One object, as one thread last saw it. */
struct shelf_place {
    char key[64];
    bool exists;
    struct bucket_version version;
};

struct shelf_place shelf_place(const struct shelf *shelf, struct hash128 name);

/* Fills the empty `content`, which stays so if there is no object. A damaged one is
 * STATUS_DATA_LOSS, and can then be replaced. */
bool shelf_get(struct shelf *shelf, struct shelf_place *place, struct buf *content,
               struct status *st);

/* The same for only its first `len` bytes, or fewer, without checking them. */
bool shelf_peek(struct shelf *shelf, const struct shelf_place *place, size_t len,
                struct buf *content, struct status *st);

/* Appends the checksum to `content`, and writes it. STATUS_FAILED_PRECONDITION if the object has
 * changed since this place saw it. */
bool shelf_put(struct shelf *shelf, struct shelf_place *place, struct buf *content,
               struct status *st);

/* Reads every object, and removes the sound ones that `is_chosen` picks by their content. */
bool shelf_remove_if(struct shelf *shelf, bool (*is_chosen)(const void *arg, struct str content),
                     const void *arg, struct status *st);

/* About once an hour, one call removes what has expired. A failure is logged. */
void shelf_tidy(struct shelf *shelf);
#endif
