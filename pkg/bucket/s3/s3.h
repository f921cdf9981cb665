/* Amazon S3, and the stores that speak it. */
#ifndef BUCKET_S3_S3_H
#define BUCKET_S3_S3_H
#include "pkg/bucket/cloud/cloud.h"

extern const struct cloud_kind s3_kind;
#endif
