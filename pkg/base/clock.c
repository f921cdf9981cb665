#include "pkg/base/clock.h"

#include <errno.h>
#include <time.h>

static int64_t now(clockid_t clock) {
    struct timespec t = {0};
    (void)clock_gettime(clock, &t); /* fails only for an unknown clock */
    return t.tv_sec * CLOCK_SECOND + t.tv_nsec;
}

static struct timespec to_timespec(int64_t time) {
    return (struct timespec){time / CLOCK_SECOND, time % CLOCK_SECOND};
}

int64_t clock_unix(void) {
    return now(CLOCK_REALTIME);
}

int64_t clock_steady(void) {
    return now(CLOCK_MONOTONIC);
}

void clock_sleep(int64_t duration) {
    struct timespec left = to_timespec(duration);
    while (duration > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool clock_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline) {
    struct timespec until = to_timespec(deadline);
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until) == 0;
}
