/* The file that -o names. */
#ifndef REPORT_DESTINATION_H
#define REPORT_DESTINATION_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

/* A regular file is replaced in one step, and keeps its permissions; a failure leaves it as it was.
 * A link, a pipe or a device is written through. */
bool destination_write(const char *path, struct str bytes, struct status *st);
#endif
