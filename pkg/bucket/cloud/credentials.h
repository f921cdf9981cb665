/* What a bucket's requests are signed with. Credentials that expire are renewed on a thread of
 * their own, so that no request waits for an issuer. Any thread, once they are started. */
#ifndef BUCKET_CLOUD_CREDENTIALS_H
#define BUCKET_CLOUD_CREDENTIALS_H
#include <pthread.h>

#include "pkg/base/cancel.h"
#include "pkg/base/str.h"

struct cloud_secret { /* any may be empty */
    char id[256], key[256], token[16 << 10];
};

struct cloud_grant {
    struct cloud_secret secret;
    int64_t lifetime; /* in nanoseconds; 0 or less if that is not known */
};

struct cloud_credentials {
    /* A store sets the source, and one of the three that follow. */
    const char *source; /* the variables or the flag, for messages */
    struct cloud_secret secret;
    bool (*fetch)(void *arg, struct cloud_grant *grant, struct status *st); /* into a zeroed one */
    void (*follow)(void *arg, struct cloud_secret *secret); /* before each use; must be quick */

    /* Private. */
    void *arg;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t thread;
    struct cancel stop;
    bool has_thread, is_hurried;
    uint64_t serial;
    int64_t expires, due, calm_until, backoff;
    struct status failure; /* of the last renewal */
};

void cloud_credentials_init(struct cloud_credentials *credentials, void *arg);
void cloud_credentials_release(struct cloud_credentials *credentials);

/* Fetches the first ones, if they are of that sort. */
bool cloud_credentials_start(struct cloud_credentials *credentials, struct status *st);

/* Gives their serial number. */
uint64_t cloud_credentials_current(struct cloud_credentials *credentials, struct cloud_secret *out);

/* The store has called those of `serial` stale. Gives whether a later try may have others. If
 * their renewal is failing, `advice` is made to say why. */
bool cloud_credentials_refused(struct cloud_credentials *credentials, uint64_t serial, char *advice,
                               size_t size);

/* Secrets go into headers, so they hold nothing but visible ASCII. `value` is trimmed. `what`
 * names it in a failure, which is STATUS_INVALID_ARGUMENT. */
bool cloud_check_secret(struct str value, const char *what, struct status *st);
bool cloud_copy_secret(char *into, size_t size, struct str value, const char *what,
                       struct status *st);
#endif
