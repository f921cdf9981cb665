/* Time, in nanoseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define CLOCK_MILLISECOND INT64_C(1000000)
#define CLOCK_SECOND INT64_C(1000000000)
#define CLOCK_MINUTE (60 * CLOCK_SECOND)
#define CLOCK_HOUR (60 * CLOCK_MINUTE)
#define CLOCK_DAY (24 * CLOCK_HOUR)

int64_t clock_unix(void);
int64_t clock_steady(void); /* never goes back; for deadlines and durations */
void clock_sleep(int64_t duration);

/* pthread_cond_wait that gives up, with false, when clock_steady() reaches `deadline`. */
bool clock_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline);
#endif
