/* Small objects that several processes change, each by a read and a conditional write. */
#ifndef BUCKET_AMEND_H
#define BUCKET_AMEND_H
#include "pkg/base/cursor.h"
#include "pkg/base/status.h"

/* Repeats `try_once` for as long as it fails and sets *has_lost, which is for a write that met a
 * newer version. It gives up after some seconds, with STATUS_UNAVAILABLE. */
bool amend_object(const char *key, bool (*try_once)(void *arg, bool *has_lost, struct status *st),
                  void *arg, struct status *st);

/* Such an object has 8 bytes of magic, a version in 4, a body, and the checksum of all that in 8.
 * False if the magic or the checksum is wrong. */
bool amend_open(struct str bytes, struct str magic, uint32_t *version, struct cursor *body);
#endif
