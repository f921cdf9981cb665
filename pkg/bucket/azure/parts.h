/* What the files of this folder share. See cloud_kind for the contracts. */
#ifndef BUCKET_AZURE_PARTS_H
#define BUCKET_AZURE_PARTS_H
#include "pkg/bucket/cloud/cloud.h"

/* A secret has the account as its `id` and a shared key in base64 as its `key`, or else a `token`.
 */
struct azure {
    struct cloud cloud;
    bool has_sas; /* as the token, which is otherwise a bearer's */
};

bool azure_configure(struct cloud *cloud, struct status *st);

/* Chooses tokens from Entra ID, if the environment or a flag names a way to them. */
bool azure_choose_identity(struct cloud *cloud);

/* Adds the authorization of Shared Key. The x-ms- headers must have been added in their order. */
void azure_sign(struct cloud_head *head, const struct cloud_request *request,
                const struct cloud_secret *secret);

/* Append the name of the blob for a key or a prefix, and the other way round. */
void azure_add_name(const struct cloud *cloud, struct str key, struct buf *name);
void azure_add_key(struct str name, struct buf *key);

bool azure_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st);
#endif
