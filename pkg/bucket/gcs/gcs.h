/* Google Cloud Storage, by its JSON API. An object's version is its generation. */
#ifndef BUCKET_GCS_GCS_H
#define BUCKET_GCS_GCS_H
#include "pkg/bucket/cloud/cloud.h"

extern const struct cloud_kind gcs_kind;
#endif
