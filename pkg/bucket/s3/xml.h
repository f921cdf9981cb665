/* The little that S3's XML needs, on Expat. */
#ifndef BUCKET_S3_XML_H
#define BUCKET_S3_XML_H
#include "pkg/base/buf.h"

/* Calls `visit` at the end of each element, with the text since the tag before. Both last for the
 * call. A document that is malformed, cut short or not a `root` is STATUS_UNAVAILABLE. */
bool s3_xml_read(struct str document, const char *root,
                 bool (*visit)(void *arg, const char *name, struct str text, struct status *st),
                 void *arg, struct status *st);

/* Copies the text of the element `name`, with a NUL; "" if there is none or it does not fit. Fails
 * as s3_xml_read does. */
bool s3_xml_find(struct str document, const char *root, const char *name, char *into, size_t size,
                 struct status *st);

void s3_xml_escape(struct buf *out, const char *text);
#endif
