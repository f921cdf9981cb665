/* Opening a directory bucket. Once the directory exists, nothing here needs room on the disk. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "pkg/base/mem.h"
#include "pkg/bucket/directory.h"

/* A process may have been killed between making a folder and syncing its parent, so each ancestor
 * is synced every time. Those that we may not read or cannot write are none of our making. */
static bool make_root(struct directory *dir, struct status *st) {
    struct path path = directory_path(dir, "");
    struct path parent = {{path.text[0] == '/' ? '/' : '.'}};
    for (char *end = path.text; (end = strchr(end + 1, '/')); *end = '/') {
        *end = '\0';
        bool made = dir->disk->mkdir(dir->disk, path.text) == 0;
        if (!made && errno != EEXIST)
            return disk_fail("create it", st);
        if (!disk_sync_path(dir->disk, parent.text, st) &&
            (made || (errno != EACCES && errno != EROFS && errno != EINVAL)))
            return status_wrap(st, "%s", parent.text);
        parent = path;
    }
    return true;
}

/* The lock is on the directory itself: it needs no file, and ends with the process. */
static bool lock_root(struct directory *dir, struct status *st) {
    dir->root_fd = dir->disk->open(dir->disk, dir->root, O_RDONLY | O_DIRECTORY);
    if (dir->root_fd < 0)
        return disk_fail("open it", st);
    if (flock(dir->root_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return disk_fail("lock it", st);
    return status_fail(st, STATUS_FAILED_PRECONDITION,
                       "it is in use by another fornax process; stop that one, or use another "
                       "directory");
}

static bool clear_draft(void *arg, const char *name, const struct stat *about, struct status *st) {
    struct directory *dir = arg;
    if (!S_ISREG(about->st_mode) || !str_has_prefix(str_from(name), STR(DIRECTORY_DRAFT)))
        return true;
    struct path path = directory_path(dir, name);
    /* One that cannot be written, such as a snapshot, can still be read. */
    return dir->disk->unlink(dir->disk, path.text) == 0 || errno == EROFS || errno == EACCES ||
           disk_fail("delete an unfinished file", st);
}

static bool sync_found(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct directory *dir = arg;
    struct path path = directory_path(dir, entry->key);
    return disk_sync_path(dir->disk, path.text, st) || status_wrap(st, "%s", entry->key);
}

/* What a killed process wrote can be read from the system's cache, and yet be lost in a power cut
 * after we have built on it. syncfs would do, but waits for every other program's writes too. */
static bool recover(struct directory *dir, struct status *st) {
    return disk_each_entry(dir->disk, dir->root, clear_draft, dir, st) &&
           directory_walk(dir, "", true, sync_found, dir, st) &&
           disk_sync_path(dir->disk, dir->root, st);
}

struct bucket *bucket_open_disk(struct disk *disk, const char *path, struct status *st) {
    size_t len = strlen(path);
    while (len && path[len - 1] == '/')
        len--;
    if (!len || len >= DIRECTORY_MAX_ROOT) {
        status_set(st, STATUS_INVALID_ARGUMENT, "\"%.120s\" cannot be a data directory", path);
        return NULL;
    }
    struct directory *dir = mem_new(struct directory, st);
    if (!dir)
        return NULL;
    memcpy(dir->root, path, len);
    dir->bucket = (struct bucket){.backend = &directory_backend, .name = dir->root};
    dir->disk = disk;
    dir->root_fd = -1;
    pthread_mutex_init(&dir->lock, NULL);
    if (make_root(dir, st) && lock_root(dir, st) && recover(dir, st))
        return &dir->bucket;
    status_prefix(st, "data directory %s", dir->root);
    bucket_close(&dir->bucket);
    return NULL;
}

struct bucket *bucket_open_directory(const char *path, struct status *st) {
    return bucket_open_disk(&disk_system, path, st);
}
