/* Finding the blocks and logs that a crash left unlisted, and putting them in the trash. */
#ifndef STORE_MAINTAIN_SWEEP_H
#define STORE_MAINTAIN_SWEEP_H
#include "store/catalog/catalog.h"

/* For when nothing is being written. */
bool sweep_alone(struct catalog *catalog, struct status *st);

/* Objects younger than `age` are most likely still on their way into the manifest. Sweeping them
 * would be safe, but would make their commits start over. */
bool sweep_beside_writers(struct catalog *catalog, int64_t age, struct status *st);
#endif
