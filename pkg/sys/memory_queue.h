/* Keeps queries that each fit into memory from all failing because they run at once. One that is
 * refused memory while others run joins a line, and runs again when it is first, and no large one
 * is left running. While there is a line, a query that grows large is stopped and joins it too.
 * Small ones never wait. There is one line, as there is one heap. */
#ifndef SYS_MEMORY_QUEUE_H
#define SYS_MEMORY_QUEUE_H
#include "pkg/base/cancel.h"

/* Calls `attempt` once or twice, each time with a claim of its own (mem_claim.h). An attempt that
 * fails must free what it took. It must not wait for anything that is itself waiting for a turn. */
bool memory_queue_run(const struct cancel *cancel, bool (*attempt)(void *arg, struct status *st),
                      void *arg, struct status *st);
#endif
