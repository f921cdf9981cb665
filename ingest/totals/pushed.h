/* Cumulative profiles that are pushed. The first of a process is stored as it is, and each later
 * one as its increase. Any thread. */
#ifndef TOTALS_PUSHED_H
#define TOTALS_PUSHED_H
#include "ingest/ingest.h"
#include "pkg/bucket/bucket.h"

/* A value of LABEL_DELTA, which `fornax push` follows with the time that a file had before it was
 * moved, in Unix nanoseconds. */
#define PUSHED_RECORDED "recorded:"

/* Keeps the totals in `bucket`, which is borrowed, or for NULL in memory. */
struct pushed *pushed_new(struct bucket *bucket, struct status *st);
void pushed_free(struct pushed *pushed); /* accepts NULL */

/* Whether it is a Go heap profile, the only kind that is taken as cumulative on Pyroscope's routes
 * if its sender does not say. */
bool pushed_is_go_heap(const struct profile *profile, struct str spy);

/* Sets `is_cumulative` and `recorded` by the labels and the profile of an item of the Push method.
 */
void pushed_classify(struct ingest_item *item);

/* As ingest_write, after it has subtracted from the items that are cumulative. */
bool pushed_write(const struct ingester *ingester, struct str tenant, struct ingest_item *items,
                  size_t count, struct ingest_report *report, struct status *st);

/* Call it after deleting the selection. It removes the totals of the senders that have no profile
 * left, so that their next profile counts in full. */
bool pushed_forget(struct bucket *bucket, const struct selection *selection, struct status *st);
#endif
