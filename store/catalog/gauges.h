/* What the metrics tell of the manifest. */
#ifndef STORE_CATALOG_GAUGES_H
#define STORE_CATALOG_GAUGES_H
#include "store/catalog/manifest.h"

void gauges_set(const struct manifest *manifest);
void gauges_set_tenants(const struct manifest *manifest); /* which allocates */
#endif
