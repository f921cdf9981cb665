/* --data and --bucket, for the commands that open a store. */
#ifndef CMD_STORAGE_H
#define CMD_STORAGE_H
#include "pkg/bucket/bucket.h"
#include "pkg/sys/flags.h"

#define STORAGE_DEFAULT_DIRECTORY "./data"

struct storage_settings {
    const char *data, *bucket;
    struct bucket_remote_options remote;
};

extern const struct flag storage_flags[];

/* For a command's `check`. */
bool storage_check(const struct storage_settings *settings, struct status *st);

/* With neither flag, the default directory. */
struct bucket *storage_open_bucket(const struct storage_settings *settings, struct status *st);

/* Pyroscope's bucket, read only. `place` is a directory or the URL of a bucket. */
struct bucket *storage_open_pyroscope(const struct storage_settings *settings, const char *place,
                                      struct status *st);
#endif
