/* Looking after all that lies under DOCUMENT_FOLDER. The manifest knows nothing of it. */
#ifndef TENANT_UPKEEP_H
#define TENANT_UPKEEP_H
#include "symdb/native/upload/upkeep.h"
#include "tenant/document.h"

/* Deletes the uploads that have expired. It also deletes the files that no upload lists, if they
 * were written before `young` and over an hour ago. A tenant whose list is unreadable is left
 * alone. */
bool tenants_sweep(struct bucket *bucket, int64_t young, struct status *st);

/* Reads every document and every upload, and counts them. Damage is reported, and is no failure.
 * Dropping deletes what is damaged. */
bool tenants_verify(struct bucket *bucket, struct upkeep_check *check, struct status *st);

/* Deletes all of a tenant's documents and uploads, and sets how many objects that is. */
bool tenants_delete(struct bucket *bucket, struct str tenant, bool dry_run, size_t *objects,
                    struct status *st);
#endif
