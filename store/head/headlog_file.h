/* A log in a directory: one file, to which records are appended.
 *
 * A SYNCED record follows each group once that is on disk. It is how a group that was acknowledged
 * and then damaged is told from one that a crash tore, which is dropped. The same record is
 * appended to the log's count, another file, which is how a log that was cut short is noticed. */
#ifndef STORE_HEAD_HEADLOG_FILE_H
#define STORE_HEAD_HEADLOG_FILE_H
#include "store/head/headlog.h"

extern const struct headlog_ops headlog_file_ops;

/* Brings a copy up to date from the content of a file. Sets how many bytes of a torn tail were
 * dropped. */
bool headlog_replay_file(struct str bytes, const char *name, struct head *head, size_t *torn,
                         struct status *st);
#endif
