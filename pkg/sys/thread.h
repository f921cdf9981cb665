/* Starts threads with all signals blocked, since signals are for the main thread. That also makes a
 * write to a closed socket an error, where it would raise SIGPIPE. */
#ifndef SYS_THREAD_H
#define SYS_THREAD_H
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "pkg/base/status.h"

#ifdef __SANITIZE_THREAD__
enum { THREAD_STACK_SIZE = 2 << 20 }; /* it keeps nearly 1 MiB of its own in each stack */
#else
enum { THREAD_STACK_SIZE = 1 << 20 }; /* nothing recurses as deep as its input */
#endif

static inline sigset_t thread_block_signals(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    return previous;
}

static inline void thread_restore_signals(const sigset_t *previous) {
    pthread_sigmask(SIG_SETMASK, previous, NULL);
}

static inline bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                void *arg, struct status *st) {
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (!error) {
        sigset_t previous = thread_block_signals();
        error = pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
        if (!error)
            error = pthread_create(thread, &attributes, run, arg);
        thread_restore_signals(&previous);
        pthread_attr_destroy(&attributes);
    }
    if (error)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                           strerror(error));
    (void)pthread_setname_np(*thread, name);
    return true;
}
#endif
