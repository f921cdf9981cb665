/* Ad hoc profiles: files that people upload to look at, which belong to no series. Each is kept as
 * it came, and one document lists a tenant's. A file is written before it is listed, and deleted
 * after it is unlisted, unless the disk is full. One that has expired counts as gone. Any thread;
 * every call blocks. */
#ifndef TENANT_ADHOC_H
#define TENANT_ADHOC_H
#include "pkg/base/hash.h"
#include "pkg/model/time_range.h"
#include "tenant/document.h"

/* Every series of an upload has this label, with its ID. */
#define LABEL_UPLOAD "__upload__"

enum { ADHOC_MOST_NAME = 255, ADHOC_MOST_TYPES = 64 };

struct adhoc { /* when read, each text has a NUL after it */
    struct str id, name;
    int64_t uploaded, expires; /* Unix nanoseconds; it never expires with 0 */
    uint64_t size;
    struct hash128 digest;

    /* What was found in it. */
    struct str format;
    struct time_range times; /* to which its profiles are moved */
    struct str *types;       /* the IDs of those worth showing, the default first */
    size_t type_count;
};

struct adhoc_list { /* the newest first */
    struct adhoc *at;
    size_t len;
};

/* Fills in all but what is found in it, with a new ID. `lifetime` may be 0, which is for ever. */
bool adhoc_begin(struct adhoc *out, struct str name, struct str bytes, int64_t lifetime,
                 struct arena *arena, struct status *st);

/* A tenant has at most 1,000, of 1 GiB together; more is STATUS_RESOURCE_EXHAUSTED. */
bool adhoc_add(struct bucket *bucket, struct str tenant, const struct adhoc *upload,
               struct str bytes, struct arena *arena, struct status *st);

bool adhoc_list(struct bucket *bucket, struct str tenant, struct arena *arena,
                struct adhoc_list *out, struct status *st);

/* These three fail with STATUS_NOT_FOUND if there is no such upload. */
bool adhoc_find(struct bucket *bucket, struct str tenant, struct str id, struct arena *arena,
                struct adhoc *out, struct status *st);
bool adhoc_read(struct bucket *bucket, struct str tenant, const struct adhoc *upload,
                struct buf *out, struct status *st);
bool adhoc_delete(struct bucket *bucket, struct str tenant, struct str id, struct arena *arena,
                  struct status *st);

/* Removes what has expired, and the files from before `young` that the list does not have. */
bool adhoc_sweep(struct bucket *bucket, struct str tenant, int64_t young, struct status *st);

/* An entry of the list, whose key is the ID. Bad ones are STATUS_DATA_LOSS. */
bool adhoc_decode(const struct document_entry *entry, struct arena *arena, struct adhoc *out,
                  struct status *st);
#endif
