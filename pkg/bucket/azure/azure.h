/* Azure Blob Storage. A bucket is a container, and an object a block blob. */
#ifndef BUCKET_AZURE_AZURE_H
#define BUCKET_AZURE_AZURE_H
#include "pkg/bucket/cloud/cloud.h"

extern const struct cloud_kind azure_kind;
#endif
