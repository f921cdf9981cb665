/* Small documents in the bucket, which all pods share: a tenant's settings, rules and list of
 * uploads. Each is one object, `tenants/TENANT/NAME`, with values under distinct keys. A change
 * replaces the object only if nobody else has, so none is lost. docs/storage-format.md has the
 * layout. Any thread; every call blocks.
 *
 * `bucket` is NULL on a server with nowhere to keep them. Its documents are empty, and a change is
 * STATUS_FAILED_PRECONDITION. */
#ifndef TENANT_DOCUMENT_H
#define TENANT_DOCUMENT_H
#include "pkg/base/arena.h"
#include "pkg/base/vec.h"
#include "pkg/bucket/bucket.h"

#define DOCUMENT_FOLDER "tenants/"

struct document_kind {
    const char *name;    /* the last part of the key, and a plural for messages: "settings" */
    size_t most_entries; /* a change that takes it further past either is refused, */
    size_t most_bytes;   /* with STATUS_RESOURCE_EXHAUSTED; this counts keys and values */
};

struct document_entry {
    struct str key, value; /* when read, each has a NUL after it */
};

enum { DOCUMENT_RECENT_CHANGES = 32 };

struct document {                  /* {0} is empty, and not in the bucket */
    VEC_OF(struct document_entry); /* by key */
    struct arena *arena;           /* holds the entries, so there is nothing to release */
    struct bucket_version version;
    uint64_t changes[DOCUMENT_RECENT_CHANGES]; /* the IDs of the latest, newest first */
    bool is_edited;
};

struct document_key {
    char text[BUCKET_MAX_KEY];
};

/* `tenants/TENANT/NAME`. A document's NAME has no slash; objects that belong to one have. */
struct document_key document_key(struct str tenant, const char *name);

/* Reads the bucket's newest, into `arena`. An absent one is empty, and a damaged one is
 * STATUS_DATA_LOSS. */
bool document_get(struct bucket *bucket, const struct document_kind *kind, struct str tenant,
                  struct arena *arena, struct document *out, struct status *st);

const struct document_entry *document_find(const struct document *document, struct str key);

/* For an edit. `key` and `value` must last as long as the arena. */
bool document_set(struct document *document, struct str key, struct str value, struct status *st);
bool document_set_copy(struct document *document, struct str key, const struct buf *value,
                       struct status *st);                       /* it checks the buf, too */
bool document_remove(struct document *document, struct str key); /* false if it is absent */

/* Runs `edit` on the newest document and stores the result, unless it changed nothing. If another
 * pod came first, `edit` runs again on theirs. So it must keep its effects to the document and to
 * `arg`, where those of its last run count. Its failure leaves the bucket as it was. After
 * STATUS_UNAVAILABLE the change may have been made. */
typedef bool document_edit(void *arg, struct document *document, struct status *st);
bool document_change(struct bucket *bucket, const struct document_kind *kind, struct str tenant,
                     struct arena *arena, document_edit *edit, void *arg, struct status *st);

/* The refusal that a change gets if `bucket` is NULL. */
bool document_check_kept(const struct bucket *bucket, const struct document_kind *kind,
                         struct status *st);

/* Every tenant that has, or once had, any document. It costs one listing. */
bool document_list_tenants(struct bucket *bucket,
                           bool (*visit)(void *arg, struct str tenant, struct status *st),
                           void *arg, struct status *st);

/* The stored form. `out` must have only its arena set. */
void document_encode(const struct document *document, struct buf *out);
bool document_decode(struct str bytes, struct document *out, struct status *st);
#endif
