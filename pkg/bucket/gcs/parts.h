/* What the files of this folder share. See cloud_kind for the contracts. */
#ifndef BUCKET_GCS_PARTS_H
#define BUCKET_GCS_PARTS_H
#include "pkg/bucket/cloud/cloud.h"

struct gcs {
    struct cloud cloud;
    const char *upload_url;
    const char *login_path; /* gcloud's file, if the credentials come from there */
    bool is_terse;          /* it says no more than "Not Found" of a missing object */
};

bool gcs_choose_credentials(struct gcs *gcs, struct status *st);

struct gcs_key { /* any may be empty */
    char type[64], token_uri[512];
    char client_email[320], private_key_id[128], private_key[8192]; /* a service account's */
    char client_id[256], client_secret[256], refresh_token[2048];   /* a user's */
};

/* Appends the signed JWT for which `audience` gives a service account a token. */
bool gcs_write_assertion(const struct gcs_key *key, struct str audience, struct buf *out,
                         struct status *st);

bool gcs_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st);

bool gcs_write(struct cloud *cloud, struct cloud_request *request, struct status *st);
bool gcs_send_part(struct cloud_upload *upload, struct status *st);
bool gcs_finish_upload(struct cloud_upload *upload, struct status *st);
bool gcs_abandon_upload(struct cloud_upload *upload, struct status *st);
#endif
