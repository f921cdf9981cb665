/* A log in an object store: an object for each group, in the form of head_index.h.
 *
 * An object is written only if it is absent. So any process can close a log by putting an END at
 * the next number: the writer's next group then fails, and is written to a new log. A reader takes
 * the first absent number for the end, unless the log's count or a later object shows that a group
 * is lost. */
#ifndef STORE_HEAD_HEADLOG_OBJECTS_H
#define STORE_HEAD_HEADLOG_OBJECTS_H
#include "store/head/headlog.h"

extern const struct headlog_ops headlog_object_ops;
#endif
