/* What describes an object, to the users of a bucket and to its backends alike. */
#ifndef BUCKET_OBJECT_H
#define BUCKET_OBJECT_H
#include <stddef.h>
#include <stdint.h>

#include "pkg/base/buf.h"

enum { BUCKET_MAX_KEY = 512 };

/* Names one content of an object, like an ETag. */
struct bucket_version {
    char text[96];
};

struct bucket_range {
    uint64_t offset;
    size_t len;
    void *into;
};

struct bucket_reading {
    const char *key;
    const struct bucket_range *ranges; /* in rising order */
    size_t count;
};

struct bucket_getting {
    const char *key;
    size_t limit;    /* only the first `limit` bytes, or fewer if it is shorter; 0 is all */
    struct buf *out; /* appended to */
    bool found;      /* set */
};

struct bucket_entry {
    const char *key;
    uint64_t size;
    int64_t modified; /* Unix nanoseconds */
};
#endif
