#include "test/support/fault_disk.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "pkg/bucket/disk.h"
#include "test/support/disk_image.h"
#include "test/support/testing.h"

enum { MAX_FDS = 1024 };

enum outage { OUTAGE_NONE, OUTAGE_KILL, OUTAGE_POWER };

struct plan {
    unsigned calls;
    uint64_t countdown;
    int error;
    enum outage outage;
    bool struck;
};

struct fault_disk {
    struct disk disk;
    pthread_mutex_t lock;
    uint64_t seed;
    char path[300];
    struct disk_image *image;
    struct disk_node *opened[MAX_FDS];
    struct plan plan;
    enum outage outage;
    bool full, is_short;
};

static struct fault_disk *enter(void *disk) {
    struct fault_disk *self = disk;
    pthread_mutex_lock(&self->lock);
    return self;
}

static ssize_t leave(struct fault_disk *self, ssize_t result) {
    pthread_mutex_unlock(&self->lock);
    return result;
}

/* Whether a call goes ahead; if not, errno says why. A `call` of 0 only meets outages. */
static bool admit(struct fault_disk *self, unsigned call) {
    struct plan *plan = &self->plan;
    if (self->outage) {
        errno = EIO;
    } else if ((plan->calls & call) && plan->countdown && !--plan->countdown) {
        plan->struck = true;
        self->outage = plan->outage;
        errno = plan->error;
    } else if (self->full && (call & (FAULT_WRITE | FAULT_CREATE))) {
        errno = ENOSPC;
    } else {
        return true;
    }
    return false;
}

static size_t portion(struct fault_disk *self, size_t len) {
    return self->is_short && len ? 1 + hash_next(&self->seed) % len : len;
}

static int fault_open(struct disk *disk, const char *path, int flags) {
    struct fault_disk *self = enter(disk);
    bool creates = (flags & O_CREAT) && access(path, F_OK) != 0;
    int fd =
        admit(self, creates ? FAULT_CREATE : FAULT_READ) ? disk_system.open(NULL, path, flags) : -1;
    assert(fd < MAX_FDS);
    if (fd >= 0)
        self->opened[fd] = creates ? disk_image_create(self->image, path, false)
                                   : disk_image_find(self->image, path);
    return (int)leave(self, fd);
}

static ssize_t fault_pread(struct disk *disk, int fd, void *into, size_t len, off_t offset) {
    struct fault_disk *self = enter(disk);
    return leave(self, admit(self, FAULT_READ) ? pread(fd, into, portion(self, len), offset) : -1);
}

static ssize_t fault_pwrite(struct disk *disk, int fd, const void *bytes, size_t len,
                            off_t offset) {
    struct fault_disk *self = enter(disk);
    bool was_working = !self->outage && !self->full, admitted = admit(self, FAULT_WRITE);
    int error = errno;
    if (admitted)
        len = portion(self, len);
    else
        len = was_working && len ? hash_next(&self->seed) % len : 0;
    ssize_t put = len ? pwrite(fd, bytes, len, offset) : 0;
    if (put > 0)
        disk_image_write(self->opened[fd], (size_t)offset, str_bytes(bytes, (size_t)put));
    if (!admitted)
        errno = error;
    return leave(self, admitted ? put : -1);
}

static int fault_ftruncate(struct disk *disk, int fd, off_t size) {
    struct fault_disk *self = enter(disk);
    int result = admit(self, FAULT_TRUNCATE) ? ftruncate(fd, size) : -1;
    if (result == 0)
        disk_image_truncate(self->opened[fd], (size_t)size);
    return (int)leave(self, result);
}

static int fault_sync(struct disk *disk, int fd) {
    struct fault_disk *self = enter(disk);
    bool admitted = admit(self, FAULT_SYNC);
    if (admitted)
        disk_image_sync(self->image, self->opened[fd]);
    return (int)leave(self, admitted ? 0 : -1);
}

static int fault_mkdir(struct disk *disk, const char *path) {
    struct fault_disk *self = enter(disk);
    unsigned call = access(path, F_OK) == 0 ? 0 : FAULT_CREATE;
    int result = admit(self, call) ? disk_system.mkdir(NULL, path) : -1;
    if (result == 0)
        disk_image_create(self->image, path, true);
    return (int)leave(self, result);
}

static int fault_rename(struct disk *disk, const char *from, const char *to) {
    struct fault_disk *self = enter(disk);
    int result = admit(self, FAULT_RENAME) ? rename(from, to) : -1;
    if (result == 0) {
        disk_image_link(self->image, to, disk_image_find(self->image, from));
        disk_image_link(self->image, from, NULL);
    }
    return (int)leave(self, result);
}

static int fault_unlink(struct disk *disk, const char *path) {
    struct fault_disk *self = enter(disk);
    int result = admit(self, FAULT_DELETE) ? unlink(path) : -1;
    if (result == 0)
        disk_image_link(self->image, path, NULL);
    return (int)leave(self, result);
}

struct fault_disk *fault_disk_new(uint64_t seed) {
    struct fault_disk *disk = calloc(1, sizeof *disk);
    assert(disk);
    disk->disk = (struct disk){
        .open = fault_open,
        .pread = fault_pread,
        .pwrite = fault_pwrite,
        .ftruncate = fault_ftruncate,
        .fsync = fault_sync,
        .fdatasync = fault_sync,
        .mkdir = fault_mkdir,
        .rename = fault_rename,
        .unlink = fault_unlink,
    };
    pthread_mutex_init(&disk->lock, NULL);
    disk->seed = seed;
    disk->image = disk_image_new();
    (void)snprintf(disk->path, sizeof disk->path, "%s/data", disk_image_root(disk->image));
    return disk;
}

void fault_disk_free(struct fault_disk *disk) {
    disk_image_free(disk->image);
    pthread_mutex_destroy(&disk->lock);
    free(disk);
}

struct bucket *fault_disk_open(struct fault_disk *disk, struct status *st) {
    return bucket_open_disk(&disk->disk, disk->path, st);
}

const char *fault_disk_path(const struct fault_disk *disk) {
    return disk->path;
}

static void set_plan(struct fault_disk *disk, struct plan plan) {
    enter(disk)->plan = plan;
    if (plan.outage && !plan.countdown) {
        disk->outage = plan.outage;
        disk->plan.struck = true;
    }
    leave(disk, 0);
}

void fault_disk_fail(struct fault_disk *disk, unsigned calls, uint64_t n, int error) {
    set_plan(disk, (struct plan){.calls = calls, .countdown = n, .error = error});
}

void fault_disk_cut_power(struct fault_disk *disk, uint64_t n) {
    set_plan(disk, (struct plan){FAULT_ANY_CHANGE, n, EIO, OUTAGE_POWER, false});
}

void fault_disk_kill(struct fault_disk *disk, uint64_t n) {
    set_plan(disk, (struct plan){FAULT_ANY_CHANGE, n, EIO, OUTAGE_KILL, false});
}

bool fault_disk_struck(struct fault_disk *disk) {
    return leave(disk, enter(disk)->plan.struck);
}

void fault_disk_restart(struct fault_disk *disk) {
    if (enter(disk)->outage == OUTAGE_POWER)
        disk_image_lose_power(disk->image, &disk->seed);
    disk->outage = OUTAGE_NONE;
    disk->plan = (struct plan){0};
    leave(disk, 0);
}

void fault_disk_set_full(struct fault_disk *disk, bool full) {
    enter(disk)->full = full;
    leave(disk, 0);
}

void fault_disk_set_short(struct fault_disk *disk, bool is_short) {
    enter(disk)->is_short = is_short;
    leave(disk, 0);
}
