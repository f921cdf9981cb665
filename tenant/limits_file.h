/* --limits-file, as it changes. Any thread, except that only one may refresh. */
#ifndef TENANT_LIMITS_FILE_H
#define TENANT_LIMITS_FILE_H
#include "tenant/limits.h"

struct limits_file;

/* `path` is borrowed. A failure names it. */
struct limits_file *limits_file_open(const char *path, struct status *st);
void limits_file_close(struct limits_file *file); /* accepts NULL */

struct limits *limits_file_acquire(struct limits_file *file); /* those in force; release them */

/* Reads the path again, and tells whether the limits have changed. As the file may be half written,
 * new text counts only once two calls in a row have seen it; or five, if it is the start of the
 * text in force. A file that is bad or missing changes nothing, and is logged once. */
bool limits_file_refresh(struct limits_file *file);
#endif
