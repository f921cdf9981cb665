/* Finding the partitions that a peer named. A name holds its block's meta, so no manifest is
 * needed, and a block of a tenant that is not the selection's is refused. */
#ifndef STORE_READ_PEER_NAMES_H
#define STORE_READ_PEER_NAMES_H
#include "source/source.h"
#include "store/catalog/catalog.h"

/* As a source's `decode`. */
bool peer_names_decode(const struct catalog *catalog, const struct str *names, size_t count,
                       const struct selection *selection, struct slices *out, struct status *st);
#endif
