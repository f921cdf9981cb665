/* How far a long piece of work has come. */
#ifndef STORE_MAINTAIN_PROGRESS_H
#define STORE_MAINTAIN_PROGRESS_H
#include "pkg/base/cancel.h"

/* Told of the bytes done and the bytes in all, now and then. Each function accepts NULL for it. */
struct progress {
    void (*report)(void *arg, int64_t done, int64_t total);
    void *arg;                   /* both may be NULL */
    const struct cancel *cancel; /* stops the work; may be NULL */
};

static inline void progress_report(const struct progress *progress, int64_t done, int64_t total) {
    if (progress && progress->report)
        progress->report(progress->arg, done, total);
}

static inline const struct cancel *progress_cancel(const struct progress *progress) {
    return progress ? progress->cancel : NULL;
}
#endif
