/* What Go's profiles as text tell of the process, which its pprof does not. */
#ifndef SCRAPE_PROCESS_H
#define SCRAPE_PROCESS_H
#include "pkg/base/str.h"

/* A number that tells one process from the next, or 0 if the text lacks it. It is the rate of the
 * processor's clock in mutex?debug=1, which each process measures once, with an error of its
 * own. */
uint64_t process_mark(struct str mutex_text);

/* From heap?debug=1: the nanoseconds from its first garbage collection to `now`, on its own clock.
 * Go remembers the last 256, and the earlier ones are taken to have come at the same pace. With
 * none it is 0, as the process has then allocated next to nothing. */
bool process_age(struct str heap_text, int64_t now, int64_t *age);
#endif
