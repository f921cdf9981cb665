/* The outcome of the latest read or write of a bucket, which decides whether a store is ready.
 * Any thread. */
#ifndef STORE_CATALOG_HEALTH_H
#define STORE_CATALOG_HEALTH_H
#include <pthread.h>

#include "pkg/base/status.h"

struct health {
    pthread_mutex_t lock;
    struct status failure;
};

#define HEALTH_INIT ((struct health){.lock = PTHREAD_MUTEX_INITIALIZER})

/* NULL is a success. A failure that says nothing of the bucket, such as a lack of memory, changes
 * nothing. */
void health_note(struct health *health, const struct status *failure);

/* Fails as the latest operation did. */
bool health_check(struct health *health, struct status *st);
#endif
