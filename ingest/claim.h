/* The memory of a write request. A tenant's requests are counted together, so that when memory is
 * short, those of a tenant who holds much are refused before those of one who holds little. */
#ifndef INGEST_CLAIM_H
#define INGEST_CLAIM_H
#include "pkg/base/mem_claim.h"
#include "pkg/base/str.h"

struct ingest_claim { /* private */
    struct mem_claim memory, *outer;
    struct tenant_memory *tenant;
};

/* Until its end, what this thread and its helpers allocate is the tenant's. `held` is what the
 * request holds already. The claim must not be moved. */
void ingest_claim_begin(struct ingest_claim *claim, struct str tenant, size_t held);
void ingest_claim_end(struct ingest_claim *claim);
#endif
