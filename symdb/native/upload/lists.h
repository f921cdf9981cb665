/* The tenants' lists of uploads, as one process knows them. A list is fetched when it is first
 * needed. It shows this process's own changes at once, and those of others within a second. Any
 * thread; waits heed its current cancel. */
#ifndef NATIVE_UPLOAD_LISTS_H
#define NATIVE_UPLOAD_LISTS_H
#include "symdb/native/upload/list.h"

struct upload_lists;

struct upload_lists *upload_lists_new(struct bucket *bucket, struct status *st);
void upload_lists_free(struct upload_lists *lists); /* accepts NULL */

/* Gives what is listed under the ID, without its texts; or {0}. Unless `latest`, a list that is at
 * hand serves while the bucket is unavailable. */
bool upload_lists_find(struct upload_lists *lists, struct str tenant, const struct build_id *id,
                       bool latest, struct upload *out, struct status *st);
#endif
