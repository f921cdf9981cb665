/* Asking for credentials: a token service, a container's agent or a metadata service. */
#ifndef BUCKET_CLOUD_ISSUER_H
#define BUCKET_CLOUD_ISSUER_H
#include "pkg/bucket/cloud/cloud.h"

struct cloud_parameter {
    const char *name; /* NULL ends a list */
    struct str value; /* left out if it is empty */
};

struct cloud_question {
    const char *issuer; /* for messages */
    const char *method;
    struct str endpoint, path;
    const struct cloud_parameter *parameters; /* or NULL; a POST's form, and otherwise the query */
    const char *header;                       /* or NULL; a name in lower case */
    struct str header_value;
    struct str secret; /* is struck out of whatever the issuer says */
    bool is_local;     /* on this machine's link, which no proxy can reach */
};

/* Fills the empty `reply`. It tries again as for any request, and heeds the current cancel. */
bool cloud_ask(const struct cloud *cloud, const struct cloud_question *question, struct buf *reply,
               struct status *st);

/* The same, for a reply with OAuth's access_token, and expires_in or Azure's expires_on. */
bool cloud_ask_for_token(const struct cloud *cloud, const struct cloud_question *question,
                         struct cloud_grant *grant, struct status *st);
#endif
