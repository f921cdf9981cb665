/* Something that a thread of its own does again and again. A failure is counted and logged, and the
 * work is tried again. */
#ifndef STORE_MAINTAIN_CHORE_H
#define STORE_MAINTAIN_CHORE_H
#include <pthread.h>

#include "pkg/base/cancel.h"
#include "pkg/sys/log.h"

struct chore_options {
    const char *name; /* of the thread, and in metrics and the log */
    bool (*run)(void *arg, struct status *st);
    void *arg;
    int64_t period;
    bool backs_off;               /* it rests longer while it keeps failing */
    const struct cancel *closing; /* once that is raised, it does not run again */
};

struct chore {
    struct chore_options options;
    pthread_t thread;
    bool started;
    struct log_limit complaints;

    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool wanted;
};

void chore_init(struct chore *chore, struct chore_options options);

/* It runs at once, and then after each period. */
bool chore_start(struct chore *chore, struct status *st);

/* Ends its rest, or its next one. Any thread, and whether or not it was started. */
void chore_wake(struct chore *chore);

/* Once `closing` is raised: waits for the thread, if there is one. */
void chore_join(struct chore *chore);
#endif
