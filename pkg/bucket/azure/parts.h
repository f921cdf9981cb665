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

bool azure_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st);
#endif
