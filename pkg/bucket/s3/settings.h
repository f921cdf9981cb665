/* Where an S3 bucket is, from its URL and the AWS_ variables. */
#ifndef BUCKET_S3_SETTINGS_H
#define BUCKET_S3_SETTINGS_H
#include "pkg/base/arena.h"

struct s3_settings {
    const char *name;   /* s3://NAME/PREFIX */
    const char *url;    /* of the bucket, with no slash at its end */
    const char *prefix; /* of every key: empty, or ending in a slash */
    const char *region;
    const char *ca_bundle; /* NULL for the system's */
};

/* The texts go in `arena`. */
bool s3_settings_read(const char *url, struct arena *arena, struct s3_settings *out,
                      struct status *st);

const char *s3_variable(const char *name); /* NULL if it is unset or empty */
#endif
