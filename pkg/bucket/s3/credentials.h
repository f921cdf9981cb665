/* The keys that sign requests: from the environment, or else from a credentials file. Nothing is
 * ever asked of a metadata service. */
#ifndef BUCKET_S3_CREDENTIALS_H
#define BUCKET_S3_CREDENTIALS_H
#include <pthread.h>
#include <sys/stat.h>

#include "pkg/base/arena.h"

struct s3_keys {
    char id[256], secret[256], token[8192]; /* the token may be empty */
};

struct s3_credentials {
    const char *path, *profile; /* NULL if the keys came from the environment */
    pthread_mutex_t lock;
    struct stat seen;
    struct s3_keys keys;
};

/* Release them whether or not this succeeds. `arena` must outlast them. */
bool s3_credentials_init(struct s3_credentials *credentials, struct arena *arena,
                         struct status *st);
void s3_credentials_release(struct s3_credentials *credentials);

/* Any thread. Reads the file again if it has changed; while it is unusable, the last keys stay. */
void s3_credentials_current(struct s3_credentials *credentials, struct s3_keys *out);
#endif
