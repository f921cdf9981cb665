#include "store/maintain/chore.h"

#include "pkg/sys/metrics.h"
#include "pkg/sys/thread.h"

METRIC(failures, METRIC_COUNTER, "fornax_store_chore_failures_total",
       "Background work that failed, and will be tried again.", "chore");

enum { LONGEST_REST = 8 }; /* in periods */

void chore_init(struct chore *chore, struct chore_options options) {
    *chore = (struct chore){
        .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};
}

static void rest(struct chore *chore, int64_t duration) {
    int64_t deadline = clock_steady() + duration;
    pthread_mutex_lock(&chore->lock);
    while (!chore->wanted && clock_wait_until(&chore->woken, &chore->lock, deadline))
        continue;
    chore->wanted = false;
    pthread_mutex_unlock(&chore->lock);
}

static void complain(struct chore *chore, const struct status *failure) {
    const char *name = chore->options.name;
    metric_add(&failures, 1, METRIC_LABELS(str_from(name)));
    if (log_allowed(&chore->complaints))
        log_warn("background work failed, and will be tried again", LOG_TEXT("chore", name),
                 LOG_TEXT("error", failure->message));
}

static void *work(void *arg) {
    struct chore *chore = arg;
    const struct chore_options *options = &chore->options;
    for (int64_t periods = 0; !options->closing->raised;) {
        struct status st;
        bool failed = !options->run(options->arg, &st) && !options->closing->raised;
        if (failed)
            complain(chore, &st);
        if (!failed || !options->backs_off)
            periods = 1;
        else if (periods < LONGEST_REST)
            periods++;
        rest(chore, periods * options->period);
    }
    return NULL;
}

bool chore_start(struct chore *chore, struct status *st) {
    chore->started = thread_start(&chore->thread, chore->options.name, work, chore, st);
    return chore->started;
}

void chore_wake(struct chore *chore) {
    pthread_mutex_lock(&chore->lock);
    chore->wanted = true;
    pthread_cond_signal(&chore->woken);
    pthread_mutex_unlock(&chore->lock);
}

void chore_join(struct chore *chore) {
    if (!chore->started)
        return;
    chore_wake(chore);
    pthread_join(chore->thread, NULL);
    chore->started = false;
}
