/* The uploads that this process has read lately, so that a page's many queries read a file once.
 * Those not in use take at most an eighth of the memory limit. Any thread; waits heed its current
 * cancel. */
#ifndef SOURCE_ADHOC_SHELF_H
#define SOURCE_ADHOC_SHELF_H
#include "source/adhoc/content.h"

struct adhoc_shelf;

/* `bucket` is borrowed, and is NULL where no uploads are kept. */
struct adhoc_shelf *adhoc_shelf_new(struct bucket *bucket, struct adhoc_loader loader,
                                    struct status *st);
void adhoc_shelf_free(struct adhoc_shelf *shelf); /* once all is given back; accepts NULL */

/* Lends the upload with that ID of any of the tenants. Their lists are always asked, so one that
 * has just been deleted is STATUS_NOT_FOUND on every pod. */
const struct adhoc_content *adhoc_shelf_open(struct adhoc_shelf *shelf, const struct str *tenants,
                                             size_t count, struct str id, struct status *st);

/* Lends one that is not yet in the bucket. */
const struct adhoc_content *adhoc_shelf_open_new(struct adhoc_shelf *shelf, struct str tenant,
                                                 const struct adhoc *upload, struct str bytes,
                                                 struct status *st);

/* Accepts NULL. */
void adhoc_shelf_give_back(struct adhoc_shelf *shelf, const struct adhoc_content *content);

/* Frees those that have lain unused for five minutes. It costs next to nothing. */
void adhoc_shelf_tidy(struct adhoc_shelf *shelf);
#endif
