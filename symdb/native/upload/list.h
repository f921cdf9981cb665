/* A tenant's list of uploads: the one object that says which tables of names count.
 * docs/storage-format.md has the layout. */
#ifndef NATIVE_UPLOAD_LIST_H
#define NATIVE_UPLOAD_LIST_H
#include "pkg/base/hash.h"
#include "pkg/base/vec.h"
#include "pkg/bucket/bucket.h"
#include "symdb/native/build_id.h"

#define UPLOAD_FOLDER "symbols/"

enum { UPLOAD_MAX_COUNT = 100000, UPLOAD_MAX_TEXT = 256 };

struct upload_table { /* with a size of 0 there is none */
    struct hash128 id;
    uint64_t size;
    uint64_t origins;
    uint64_t file_size; /* of what it was made from */
};

struct upload {
    struct build_id id;
    struct str name, go_id, otel_id; /* these and the type are as the sender gave them */
    uint32_t type;
    int64_t started, finished; /* Unix nanoseconds */
    bool is_under_way;
    struct upload_table live;
    struct upload_table next; /* it has arrived, and takes the other's place when it is finished */
};

struct upload_list {       /* {0} is empty, and not in the bucket */
    VEC_OF(struct upload); /* by ID */
    struct buf bytes;      /* which the texts point into */
    struct bucket_version version;
};

struct upload_key {
    char text[BUCKET_MAX_KEY];
};

struct upload_key upload_key_of_folder(struct str tenant);
struct upload_key upload_key_of_list(struct str tenant);
struct upload_key upload_key_of_table(struct str tenant, const struct hash128 *table);

/* False for a key of neither form. *table is all zeros for a list's. */
bool upload_key_read(const char *key, struct str *tenant, struct hash128 *table);

/* Reads `bytes`. Bad ones are STATUS_DATA_LOSS. */
bool upload_list_decode(struct upload_list *list, struct status *st);
void upload_list_encode(const struct upload_list *list, struct buf *out);

/* Fills a list that has at most a version, unless that is still the bucket's. An absent list is an
 * empty one. Release it either way; after damage it has the version. */
bool upload_list_get(struct bucket *bucket, struct str tenant, struct upload_list *list,
                     bool *changed, struct status *st);

/* Fails with STATUS_FAILED_PRECONDITION if the bucket's has changed since it was got. */
bool upload_list_put(struct bucket *bucket, struct str tenant, const struct upload_list *list,
                     struct status *st);

/* Grows whenever this process may have changed a list. */
uint64_t upload_list_changes(void);
void upload_list_note_change(void);

struct upload *upload_list_find(const struct upload_list *list, const struct build_id *id);
struct upload *upload_list_add(struct upload_list *list, const struct build_id *id,
                               struct status *st);
void upload_list_remove(struct upload_list *list, struct upload *upload);
void upload_list_release(struct upload_list *list);
#endif
