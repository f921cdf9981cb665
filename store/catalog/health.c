#include "store/catalog/health.h"

void health_note(struct health *health, const struct status *failure) {
    pthread_mutex_lock(&health->lock);
    if (!failure)
        health->failure.code = STATUS_OK;
    else if (failure->code == STATUS_UNAVAILABLE || failure->code == STATUS_DATA_LOSS ||
             failure->code == STATUS_FAILED_PRECONDITION)
        health->failure = *failure;
    pthread_mutex_unlock(&health->lock);
}

bool health_check(struct health *health, struct status *st) {
    pthread_mutex_lock(&health->lock);
    bool healthy = health->failure.code == STATUS_OK;
    if (!healthy)
        *st = health->failure;
    pthread_mutex_unlock(&health->lock);
    return healthy;
}
