/* Finding the blocks and logs that the manifest does not mention, and putting them in the trash.
 * Nearly always a crash or a restart left them, but nothing proves that. */
#ifndef STORE_MAINTAIN_SWEEP_H
#define STORE_MAINTAIN_SWEEP_H
#include "store/catalog/catalog.h"

/* Objects that were written from `young` on, a Unix time, are most likely still on their way into
 * the manifest. Sweeping them would be safe, but would make their commits start over. */
bool sweep(struct catalog *catalog, int64_t young, struct status *st);
#endif
