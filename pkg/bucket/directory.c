/* The bucket in a local directory. An object is the file at its key.
 *
 * - An object is written as a draft in the root, synced, renamed into place, and its folder synced.
 *   So it is whole or absent after a power cut. Only an append writes in place.
 * - One process has the directory at a time, so a mutex makes a conditional write atomic.
 * - Opening deletes the drafts of a killed process and syncs all else that it left. Once the
 *   directory exists, opening needs no free space on the disk. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "pkg/base/mem.h"
#include "pkg/bucket/backend.h"
#include "pkg/bucket/disk.h"
#include "pkg/bucket/walk.h"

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

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct directory *dir, const char *key) {
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%.*s", dir->root, BUCKET_MAX_KEY + 1, key);
    return path;
}

/* Syncs the folder in `unsynced`, if there is one. With the lock held, as are the next two. */
static bool sync_pending(struct directory *dir, struct status *st) {
    if (dir->unsynced[0] && !disk_sync_path(dir->disk, dir->unsynced, st))
        return status_wrap(st, "folder %s", dir->unsynced);
    dir->unsynced[0] = '\0';
    return true;
}

/* After `path` was made, replaced or removed. */
static bool sync_entry(struct directory *dir, const char *path, struct status *st) {
    size_t len = (size_t)(strrchr(path, '/') - path);
    memcpy(dir->unsynced, path, len);
    dir->unsynced[len] = '\0';
    return sync_pending(dir, st);
}

static bool make_folders(struct directory *dir, struct path path, struct status *st) {
    for (char *end = path.text + strlen(dir->root); (end = strchr(end + 1, '/')); *end = '/') {
        *end = '\0';
        if (dir->disk->mkdir(dir->disk, path.text) == 0) {
            if (!sync_entry(dir, path.text, st))
                return false;
        } else if (errno != EEXIST) {
            return disk_fail_to_change(dir->disk, "create its folder", st);
        }
    }
    return true;
}

static bool open_object(struct directory *dir, const char *key, int flags, int *fd,
                        struct status *st) {
    struct path path = path_of(dir, key);
    *fd = dir->disk->open(dir->disk, path.text, flags);
    if (*fd >= 0)
        return true;
    return errno == ENOENT || errno == ENOTDIR ? bucket_fail_absent(st) : disk_fail("open", st);
}

/* Closes `fd`. */
static bool read_whole(struct directory *dir, int fd, struct buf *out,
                       struct bucket_version *version, struct status *st) {
    bool ok = false;
    uint64_t size;
    if (!disk_size(fd, &size, st))
        goto done;
    (void)buf_reserve(out, size);
    if (!buf_ok(out, st))
        goto done;
    if (!disk_read(dir->disk, fd, &(struct bucket_range){0, size, out->ptr + out->len}, st))
        goto done;
    if (version)
        *version = bucket_version_of(str_bytes(out->ptr + out->len, size));
    out->len += size;
    ok = true;
done:
    close(fd);
    return ok;
}

static bool get_object(struct bucket *bucket, const char *key, struct buf *out,
                       struct bucket_version *version, struct status *st) {
    struct directory *dir = (struct directory *)bucket;
    int fd;
    pthread_mutex_lock(&dir->lock);
    bool ok = sync_pending(dir, st) && open_object(dir, key, O_RDONLY, &fd, st);
    pthread_mutex_unlock(&dir->lock);
    return ok && read_whole(dir, fd, out, version, st);
}

/* Takes no lock, so that queries never wait for a sync. */
static bool read_ranges(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                        size_t count, struct status *st) {
    struct directory *dir = (struct directory *)bucket;
    int fd;
    if (!open_object(dir, key, O_RDONLY, &fd, st))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = disk_read(dir->disk, fd, &ranges[i], st);
    close(fd);
    return ok;
}

struct draft { /* {0} has no file yet */
    bool exists;
    int fd;
    uint64_t size;
    struct path path;
};

static bool draft_write(struct directory *dir, struct draft *draft, struct str bytes,
                        struct status *st) {
    if (!draft->exists) {
        char name[48];
        (void)snprintf(name, sizeof name, DIRECTORY_DRAFT "%" PRIuFAST64,
                       atomic_fetch_add(&dir->drafts, 1));
        draft->path = path_of(dir, name);
        draft->fd = dir->disk->open(dir->disk, draft->path.text, O_WRONLY | O_CREAT | O_EXCL);
        if (draft->fd < 0)
            return disk_fail_to_change(dir->disk, "create", st);
        draft->exists = true;
    }
    draft->size += bytes.len;
    return disk_write(dir->disk, draft->fd, draft->size - bytes.len, bytes, st);
}

static bool draft_sync(struct directory *dir, struct draft *draft, struct status *st) {
    return dir->disk->fsync(dir->disk, draft->fd) == 0 ||
           disk_fail_to_change(dir->disk, "sync", st);
}

/* With the lock held. */
static bool draft_install(struct directory *dir, struct draft *draft, const char *key,
                          struct status *st) {
    struct path path = path_of(dir, key);
    if (!make_folders(dir, path, st))
        return false;
    if (dir->disk->rename(dir->disk, draft->path.text, path.text) != 0)
        return disk_fail_to_change(dir->disk, "rename", st);
    close(draft->fd);
    draft->exists = false;
    return sync_entry(dir, path.text, st);
}

static void draft_release(struct directory *dir, struct draft *draft) {
    if (!draft->exists)
        return;
    close(draft->fd);
    (void)dir->disk->unlink(dir->disk, draft->path.text); /* or else the next open clears it */
    draft->exists = false;
}

static bool check_version(struct directory *dir, const char *key,
                          const struct bucket_version *expected, struct status *st) {
    int fd;
    if (!open_object(dir, key, O_RDONLY, &fd, st)) {
        if (st->code != STATUS_NOT_FOUND)
            return false;
        return !expected || bucket_fail_condition(expected, st);
    }
    if (!expected) {
        close(fd);
        return bucket_fail_condition(NULL, st);
    }
    struct buf content = {0};
    struct bucket_version found;
    bool ok = read_whole(dir, fd, &content, &found, st);
    buf_release(&content);
    if (ok && strcmp(found.text, expected->text) != 0)
        return bucket_fail_condition(expected, st);
    return ok;
}

static bool put_object(struct bucket *bucket, const char *key, struct str bytes,
                       const struct bucket_version *expected, struct bucket_version *written,
                       struct status *st) {
    struct directory *dir = (struct directory *)bucket;
    struct draft draft = {0};
    bool ok = draft_write(dir, &draft, bytes, st) && draft_sync(dir, &draft, st);
    if (ok) {
        pthread_mutex_lock(&dir->lock);
        ok = sync_pending(dir, st) && check_version(dir, key, expected, st) &&
             draft_install(dir, &draft, key, st);
        pthread_mutex_unlock(&dir->lock);
    }
    draft_release(dir, &draft);
    if (ok && written)
        *written = bucket_version_of(bytes);
    return ok;
}

/* With the lock held. */
static bool remove_file(struct directory *dir, const char *path, struct status *st) {
    if (dir->disk->unlink(dir->disk, path) == 0)
        return sync_entry(dir, path, st);
    bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == EISDIR;
    return is_absent || disk_fail("delete", st);
}

static bool remove_object(struct bucket *bucket, const char *key, struct status *st) {
    struct directory *dir = (struct directory *)bucket;
    struct path path = path_of(dir, key);
    pthread_mutex_lock(&dir->lock);
    bool ok = sync_pending(dir, st) && remove_file(dir, path.text, st);
    pthread_mutex_unlock(&dir->lock);
    return ok;
}

/* With the lock held. Sets *fd once there is a file, even if it then fails. */
static bool create_object(struct directory *dir, const char *key, int *fd, struct status *st) {
    struct path path = path_of(dir, key);
    if (!make_folders(dir, path, st))
        return false;
    *fd = dir->disk->open(dir->disk, path.text, O_WRONLY | O_CREAT | O_EXCL);
    return *fd >= 0 ? sync_entry(dir, path.text, st) : disk_fail_to_change(dir->disk, "create", st);
}

/* Synced at once: were it left to the next sync, a power cut could keep new bytes with the old
 * tail behind them. */
static bool cut_back(struct disk *disk, int fd, uint64_t size, struct status *st) {
    if (disk->ftruncate(disk, fd, (off_t)size) != 0 || disk->fdatasync(disk, fd) != 0)
        return disk_fail("truncate", st);
    return true;
}

static bool fail_gap(uint64_t size, uint64_t offset, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS,
                       "cannot append at offset %" PRIu64 " to an object of %" PRIu64 " bytes",
                       offset, size);
}

static bool write_tail(struct disk *disk, int fd, uint64_t offset, struct str bytes, bool durable,
                       struct status *st) {
    uint64_t size;
    if (!disk_size(fd, &size, st))
        return false;
    if (size < offset)
        return fail_gap(size, offset, st);
    if (size > offset && !cut_back(disk, fd, offset, st))
        goto undo;
    if (!disk_write(disk, fd, offset, bytes, st))
        goto undo;
    if (durable && disk->fdatasync(disk, fd) != 0) {
        disk_fail_to_change(disk, "sync", st);
        goto undo;
    }
    return true;
undo:
    /* After a failed sync the cache may hold bytes that will never reach the disk. */
    (void)cut_back(disk, fd, offset, &(struct status){0});
    return false;
}

static bool append_object(struct bucket *bucket, const char *key, uint64_t offset, struct str bytes,
                          bool durable, struct status *st) {
    struct directory *dir = (struct directory *)bucket;
    int fd = -1;
    bool is_new = false;
    pthread_mutex_lock(&dir->lock);
    bool ok = sync_pending(dir, st) && open_object(dir, key, O_WRONLY, &fd, st);
    if (!ok && st->code == STATUS_NOT_FOUND) {
        ok = offset ? fail_gap(0, offset, st) : create_object(dir, key, &fd, st);
        is_new = fd >= 0;
    }
    pthread_mutex_unlock(&dir->lock);
    if (ok)
        ok = write_tail(dir->disk, fd, offset, bytes, durable, st);
    if (fd >= 0)
        close(fd);
    struct status ignored;
    if (!ok && is_new)
        (void)remove_object(bucket, key, &ignored);
    return ok;
}

static bool list_objects(struct bucket *bucket, const struct bucket_listing *listing,
                         struct status *st) {
    struct directory *dir = (struct directory *)bucket;
    pthread_mutex_lock(&dir->lock);
    bool ok = sync_pending(dir, st);
    pthread_mutex_unlock(&dir->lock);
    return ok && walk_list(dir->disk, dir->root, listing, st);
}

struct directory_upload {
    struct bucket_upload upload;
    struct draft draft;
};

static struct draft *draft_of(struct bucket_upload *upload) {
    return &((struct directory_upload *)upload)->draft;
}

static bool upload_write(struct bucket_upload *upload, struct str bytes, struct status *st) {
    return draft_write((struct directory *)upload->bucket, draft_of(upload), bytes, st);
}

static bool upload_finish(struct bucket_upload *upload, struct status *st) {
    struct directory *dir = (struct directory *)upload->bucket;
    if (!upload_write(upload, STR(""), st) || !draft_sync(dir, draft_of(upload), st))
        return false;
    pthread_mutex_lock(&dir->lock);
    bool ok = sync_pending(dir, st) && draft_install(dir, draft_of(upload), upload->key, st);
    pthread_mutex_unlock(&dir->lock);
    return ok;
}

static void upload_release(struct bucket_upload *upload) {
    draft_release((struct directory *)upload->bucket, draft_of(upload));
}

static uint64_t times_full(const struct bucket *bucket) {
    return ((const struct directory *)bucket)->disk->times_full;
}

static void close_directory(struct bucket *bucket) {
    struct directory *dir = (struct directory *)bucket;
    if (dir->root_fd >= 0)
        close(dir->root_fd);
    pthread_mutex_destroy(&dir->lock);
    mem_free(dir);
}

static const struct bucket_backend directory_backend = {
    .get = get_object,
    .read = read_ranges,
    .put = put_object,
    .append = append_object,
    .remove = remove_object,
    .list = list_objects,
    .upload_size = sizeof(struct directory_upload),
    .upload_write = upload_write,
    .upload_finish = upload_finish,
    .upload_release = upload_release,
    .times_full = times_full,
    .close = close_directory,
    .is_local = true,
};

/* A process may have been killed between making a folder and syncing its parent, so each ancestor
 * is synced every time. One that we may not read or cannot write was not made by us, and is
 * passed over. */
static bool make_root(struct directory *dir, struct status *st) {
    struct path path = path_of(dir, "");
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
    struct path path = path_of(dir, name);
    /* A directory that cannot be written, such as a snapshot, keeps its drafts and can be read. */
    return dir->disk->unlink(dir->disk, path.text) == 0 || errno == EROFS || errno == EACCES ||
           disk_fail("delete an unfinished file", st);
}

static bool sync_found(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct directory *dir = arg;
    struct path path = path_of(dir, entry->key);
    return disk_sync_path(dir->disk, path.text, st) || status_wrap(st, "%s", entry->key);
}

/* What a killed process wrote can be read from the system's cache, and yet be lost in a power cut
 * after we have built on it. syncfs would do, but waits for every other program's writes too. */
static bool recover(struct directory *dir, struct status *st) {
    return disk_each_entry(dir->disk, dir->root, NULL, clear_draft, dir, st) &&
           walk_all(dir->disk, dir->root, sync_found, dir, st) &&
           disk_sync_path(dir->disk, dir->root, st);
}

static struct directory *directory_new(struct disk *disk, const char *path, struct status *st) {
    size_t len = str_trim_end(str_from(path), '/').len;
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
    return dir;
}

struct bucket *bucket_open_disk(struct disk *disk, const char *path, struct status *st) {
    struct directory *dir = directory_new(disk, path, st);
    if (!dir)
        return NULL;
    if (make_root(dir, st) && lock_root(dir, st) && recover(dir, st))
        return &dir->bucket;
    status_prefix(st, "data directory %s", dir->root);
    bucket_close(&dir->bucket);
    return NULL;
}

struct bucket *bucket_open_directory(const char *path, struct status *st) {
    return bucket_open_disk(&disk_system, path, st);
}

static bool check_root(struct directory *dir, struct status *st) {
    int fd = dir->disk->open(dir->disk, dir->root, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return disk_fail("open the directory", st);
    close(fd);
    return true;
}

/* The root is checked last, since it may go while it is walked. */
static bool list_foreign(struct bucket *bucket, const struct bucket_listing *listing,
                         struct status *st) {
    return list_objects(bucket, listing, st) && check_root((struct directory *)bucket, st);
}

struct bucket *bucket_open_foreign_directory(const char *path, struct status *st) {
    static const struct bucket_backend backend = {.get = get_object,
                                                  .read = read_ranges,
                                                  .list = list_foreign,
                                                  .close = close_directory,
                                                  .is_local = true};
    struct directory *dir = directory_new(&disk_system, path, st);
    if (!dir)
        return NULL;
    dir->bucket = (struct bucket){.backend = &backend, .name = dir->root, .read_only = true};
    if (check_root(dir, st))
        return &dir->bucket;
    status_prefix(st, "%s", dir->root);
    bucket_close(&dir->bucket);
    return NULL;
}
