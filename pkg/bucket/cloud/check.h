/* The checks of a store at the start. */
#ifndef BUCKET_CLOUD_CHECK_H
#define BUCKET_CLOUD_CHECK_H
#include "pkg/bucket/cloud/cloud.h"

#define CLOUD_CHECKS "checks/"

/* Fails unless a missing object is reported as such. */
bool cloud_check_reads(struct cloud *cloud, struct status *st);

bool cloud_check_conditions(struct cloud *cloud, struct status *st);
#endif
