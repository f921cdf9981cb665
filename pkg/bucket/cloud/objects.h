/* The backend of every object store. Its bucket is a struct cloud. */
#ifndef BUCKET_CLOUD_OBJECTS_H
#define BUCKET_CLOUD_OBJECTS_H
#include "pkg/bucket/cloud/cloud.h"

extern const struct bucket_backend cloud_backend;
#endif
