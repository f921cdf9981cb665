/* Looking after the uploads in a bucket. The manifest knows nothing of them. */
#ifndef NATIVE_UPLOAD_UPKEEP_H
#define NATIVE_UPLOAD_UPKEEP_H
#include "pkg/base/cancel.h"
#include "symdb/native/upload/list.h"

/* Deletes the tables that their tenant's list does not mention, if they were written before `young`
 * and over an hour ago. A tenant whose list is absent or unreadable is left alone. */
bool upkeep_sweep(struct bucket *bucket, int64_t young, struct status *st);

struct upkeep_check {
    bool drop_damaged;
    const struct cancel *cancel;                /* may be NULL */
    void (*found)(void *arg, const char *text); /* tells of one fault, or of its mending */
    void *arg;

    size_t objects, damaged; /* added to */
};

/* Reads every list and every table that is listed. Damage is reported, and is no failure. Dropping
 * takes the upload of a damaged table off its list, and rebuilds a damaged list. */
bool upkeep_verify(struct bucket *bucket, struct upkeep_check *check, struct status *st);

/* Makes each list that is absent or damaged again, from the tenant's sound tables. Those do not
 * know their files' names. */
bool upkeep_rebuild(struct bucket *bucket, struct upkeep_check *check, struct status *st);

/* All of a tenant's uploads. Sets how many tables that is. */
bool upkeep_delete_tenant(struct bucket *bucket, struct str tenant, bool dry_run, size_t *tables,
                          struct status *st);
#endif
