/* Opening a bucket in an object store. */
#ifndef BUCKET_CLOUD_OPEN_H
#define BUCKET_CLOUD_OPEN_H
#include "pkg/bucket/bucket.h"
#include "pkg/bucket/cloud/cloud.h"

/* As bucket_open_remote, for a `url` with the scheme of `kind`. */
struct bucket *cloud_open(const struct cloud_kind *kind, const char *url,
                          const struct bucket_remote_options *options, struct status *st);

/* Its first half, which reads the settings and sends nothing. Close the bucket. */
struct cloud *cloud_new(const struct cloud_kind *kind, const char *url,
                        const struct bucket_remote_options *options, struct status *st);
#endif
