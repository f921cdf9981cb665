/* Keeps queries that each fit into memory from all failing because they run at once.
 *
 * - A query that is refused memory while others run joins a queue. It runs again once it is first
 *   in the queue and no large query is still on its first attempt.
 * - While the queue is not empty, a first attempt that grows large is refused memory, and so joins
 *   the queue too. "Large" is above 1/32 of the limit; a smaller query is not held up.
 * - A query that ran alone and still lacked memory fails at once. None runs a third time.
 * - There is one queue, as there is one heap. */
#ifndef SYS_MEMORY_QUEUE_H
#define SYS_MEMORY_QUEUE_H
#include "pkg/base/cancel.h"

/* Calls `attempt` once or twice, each time with a claim of its own (mem_claim.h). An attempt that
 * fails must free what it took. It must not wait for anything that is itself in the queue. */
bool memory_queue_run(const struct cancel *cancel, bool (*attempt)(void *arg, struct status *st),
                      void *arg, struct status *st);
#endif
