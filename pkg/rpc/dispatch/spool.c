#include "pkg/rpc/dispatch/spool.h"

#include <stdatomic.h>
#include <unistd.h>

#include "pkg/sys/file.h"

/* Each upload may come to occupy one of the slots for writes, most of which must stay free for
 * pushes. Together they may have MOST_LIMITS times the size that one may. */
enum { MOST_FILES = 64, MOST_LIMITS = 2 };

static atomic_uint files;
static _Atomic uint64_t bytes_held;

static bool too_many(struct status *st) {
    return status_fail(st, STATUS_UNAVAILABLE, "too many uploads are under way; try again later");
}

static bool open_file(struct spool *spool, struct status *st) {
    spool->is_open =
        (++files <= MOST_FILES || too_many(st)) && (spool->fd = file_open_temporary(st)) >= 0;
    files -= !spool->is_open;
    return spool->is_open;
}

bool spool_add(struct spool *spool, struct str bytes, uint64_t limit, struct status *st) {
    if (!spool->is_open && !open_file(spool, st))
        return false;
    spool->size += bytes.len;
    if ((bytes_held += bytes.len) / MOST_LIMITS > limit)
        return too_many(st);
    return file_write(spool->fd, bytes, st);
}

void spool_release(struct spool *spool) {
    if (spool->is_open) {
        (void)close(spool->fd);
        files--;
        bytes_held -= spool->size;
    }
    *spool = (struct spool){0};
}
