/* An upload holds one part in memory. If that is all there is, it goes as one write, and otherwise
 * part by part. The key is the upload's own, so every request can safely be repeated. */
#ifndef BUCKET_CLOUD_UPLOAD_H
#define BUCKET_CLOUD_UPLOAD_H
#include "pkg/bucket/cloud/cloud.h"

/* See backend.h. */
bool cloud_upload_write(struct bucket_upload *upload, struct str bytes, struct status *st);
bool cloud_upload_finish(struct bucket_upload *upload, struct status *st);
void cloud_upload_release(struct bucket_upload *upload);

/* For the stores: sends a request with the upload's key. */
bool cloud_upload_send(struct cloud_upload *self, struct cloud_request *request, struct status *st);

/* The same for the request that makes the object appear, which may take long. It succeeds too if
 * that request fails and the object is there. */
bool cloud_upload_conclude(struct cloud_upload *self, struct cloud_request *request,
                           struct status *st);
#endif
