/* What the files of this folder share. See cloud_kind for the contracts. */
#ifndef BUCKET_S3_PARTS_H
#define BUCKET_S3_PARTS_H
#include <sys/stat.h>

#include "pkg/bucket/cloud/cloud.h"

enum s3_etag_form { S3_ETAGS_UNKNOWN, S3_ETAGS_QUOTED, S3_ETAGS_BARE };

struct s3 {
    struct cloud cloud;
    const char *region;
    const char *encryption, *kms_key;    /* NULL if they are not set */
    bool is_seaweed;                     /* from the check at the start */
    _Atomic enum s3_etag_form etag_form; /* that If-Match takes */

    struct {
        const char *path, *profile;
        struct stat seen;
    } file; /* of credentials, if they come from one */
};

/* All but the credentials, which need the region. */
bool s3_read_settings(struct s3 *s3, struct status *st);
const char *s3_domain(const struct s3 *s3); /* of AWS, in that region */

bool s3_choose_credentials(struct s3 *s3, struct status *st);

/* Chooses the keys of a role, if the environment or a flag names one. */
bool s3_choose_role(struct s3 *s3);

/* Whether a container's token may be sent there. */
bool s3_is_container_agent(const char *url);

/* Adds the headers of Signature Version 4, which covers all that `head` has. */
void s3_sign(struct cloud_head *head, const struct cloud_request *request, const char *region,
             const struct cloud_secret *secret);

bool s3_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st);
bool s3_remove_many(struct cloud *cloud, const char *const *keys, size_t count,
                    const char **culprit, struct status *st);

#define S3_BEGIN_UPLOAD "uploads="
bool s3_send_part(struct cloud_upload *upload, struct status *st);
bool s3_finish_upload(struct cloud_upload *upload, struct status *st);
bool s3_abandon_upload(struct cloud_upload *upload, struct status *st);
#endif
