/* Requests to one server, tried until they are answered or time is up. Any thread. */
#ifndef BUCKET_CLOUD_CLIENT_H
#define BUCKET_CLOUD_CLIENT_H
#include <pthread.h>

#include "pkg/bucket/cloud/server.h"

struct cloud_client {
    struct cloud_server server;
    pthread_mutex_t lock;
    struct cloud_session *idle; /* each with its open connections; the last used is first */
};

/* Of a zeroed one, whose `server` is the caller's to fill in. Release it either way. */
bool cloud_client_init(struct cloud_client *client, struct status *st);
void cloud_client_release(struct cloud_client *client); /* closes the connections */

/* Sends several at a time, and stops at the first that fails for good, with a code of bucket.h.
 * All have one method. The thread's current cancel ends those that change nothing. */
bool cloud_client_send(struct cloud_client *client, struct cloud_request *requests, size_t count,
                       struct status *st);
#endif
