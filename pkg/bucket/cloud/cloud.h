/* A bucket in an object store. This folder has what all stores share: requests, retries, ranges,
 * parts, pages and the renewal of credentials. A `struct cloud_kind` adds what is a store's own:
 * its URLs, its signatures and the form of its replies. */
#ifndef BUCKET_CLOUD_CLOUD_H
#define BUCKET_CLOUD_CLOUD_H
#include "pkg/bucket/backend.h"
#include "pkg/bucket/cloud/client.h"
#include "pkg/bucket/cloud/credentials.h"
#include "pkg/bucket/cloud/settings.h"

struct cloud { /* the first member of a store's own struct */
    struct bucket bucket;
    const struct cloud_kind *kind;
    struct arena arena;
    struct cloud_place place;
    const char *url; /* of the bucket, with no secret and no slash at its end */
    bool may_ask_metadata;
    bool is_starting; /* only the opening thread sends, so replies may teach it about the store */
    struct cloud_client client;
    struct cloud_credentials credentials;
};

struct cloud_upload {
    struct bucket_upload upload;
    struct buf part;     /* what has not been sent yet */
    uint64_t offset;     /* of that in the object */
    unsigned part_count; /* the one being sent included */

    /* The store's own. */
    struct buf id;    /* empty unless there is something to abandon */
    struct buf parts; /* those sent, as the document that joins them */
    uint32_t checksum;
};

struct cloud_kind {
    const char *scheme; /* such as "s3://" */
    const char *name;
    size_t size; /* of its struct, which starts zeroed */
    struct metric *tries;
    const char *version_header;
    const char *ca_variable;
    const char *rights_to_read, *rights_to_write;
    const char
        *ignored[2]; /* what a store does that heeds no condition of absence, or of version */

    /* Sets `url` and the credentials from the environment, and sends nothing. */
    bool (*configure)(struct cloud *cloud, struct status *st);
    bool (*check)(struct cloud *cloud, struct status *st); /* may be NULL; at the start */

    /* As in server.h. */
    void (*compose)(const struct cloud *cloud, const struct cloud_request *request,
                    const struct cloud_secret *secret, struct cloud_head *head);
    bool (*read_refusal)(struct cloud *cloud, const struct cloud_reply *reply,
                         struct cloud_refusal *refusal, struct status *st);

    /* Does what `request`, the PUT of a whole object, says, and leaves its version there. */
    bool (*write)(struct cloud *cloud, struct cloud_request *request, struct status *st);

    /* As in backend.h. Without `remove_many`, objects are deleted side by side. */
    bool (*list)(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st);
    bool (*remove_many)(struct cloud *cloud, const char *const *keys, size_t count,
                        const char **culprit, struct status *st);

    /* For an object of several parts. The last one is given to `finish_upload`. Only an
     * upload with an `id` is abandoned. */
    bool (*send_part)(struct cloud_upload *upload, struct status *st);
    bool (*finish_upload)(struct cloud_upload *upload, struct status *st);
    bool (*abandon_upload)(struct cloud_upload *upload, struct status *st);
};

bool cloud_send(struct cloud *cloud, struct cloud_request *request, struct status *st);

/* A refusal of S3 or Azure is an <Error> with a code, whose cause `codes` may give. */
struct cloud_code {
    const char *code; /* NULL ends a list */
    enum cloud_cause cause;
};
bool cloud_read_xml_refusal(const struct cloud_reply *reply, const struct cloud_code *codes,
                            struct cloud_refusal *refusal, struct status *st);
#endif
