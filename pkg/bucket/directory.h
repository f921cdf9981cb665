/* The directory bucket, as its files share it. An object is the file at its key. */
#ifndef BUCKET_DIRECTORY_H
#define BUCKET_DIRECTORY_H
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "pkg/bucket/backend.h"
#include "pkg/bucket/disk.h"

/* Begins the name of a file that is being written, in the root. No key has a tilde. */
#define DIRECTORY_DRAFT "unfinished~"

enum { DIRECTORY_MAX_ROOT = PATH_MAX - BUCKET_MAX_KEY - 2 };

struct directory {
    struct bucket bucket;
    struct disk *disk;
    char root[DIRECTORY_MAX_ROOT];
    int root_fd; /* holds the lock against other processes */
    atomic_uint_fast64_t drafts;

    /* Held from each change of a folder's entries until it is synced, so nobody acts on a name that
     * a power cut could take back. If that sync fails, the folder stays in `unsynced`, and whoever
     * takes the lock next must sync it first. */
    pthread_mutex_t lock;
    char unsynced[PATH_MAX];
};

extern const struct bucket_backend directory_backend;

struct path {
    char text[PATH_MAX];
};
struct path directory_path(const struct directory *dir, const char *key);

/* Visits the files below `prefix` whose names are keys, and with `folders` the folders too. */
bool directory_walk(struct directory *dir, const char *prefix, bool folders, bucket_visitor *visit,
                    void *arg, struct status *st);
#endif
