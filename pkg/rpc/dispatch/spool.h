/* A request's body in a temporary file. All of them together are bounded. One thread at a time. */
#ifndef RPC_DISPATCH_SPOOL_H
#define RPC_DISPATCH_SPOOL_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

struct spool { /* {0} is empty, and has no file */
    bool is_open;
    int fd;
    uint64_t size;
};

/* `limit` is that of one body, which the caller has checked. A failure is STATUS_UNAVAILABLE. */
bool spool_add(struct spool *spool, struct str bytes, uint64_t limit, struct status *st);
void spool_release(struct spool *spool); /* leaves it empty */
#endif
