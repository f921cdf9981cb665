#include "ingest/claim.h"

#include <pthread.h>

#include "pkg/base/hash.h"

/* More than the requests that run at once. Nothing is allocated, so that beginning cannot fail. */
enum { MOST_TENANTS = 512 };

struct tenant_memory {
    uint64_t name; /* its hash */
    size_t requests;
    atomic_ptrdiff_t held;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tenant_memory tenants[MOST_TENANTS];
static size_t ever_used;

/* With the lock held. NULL if all are taken. */
static struct tenant_memory *find_tenant(uint64_t name) {
    struct tenant_memory *unused = NULL;
    for (size_t i = 0; i < ever_used; i++) {
        if (tenants[i].name == name)
            return &tenants[i];
        if (!tenants[i].requests)
            unused = &tenants[i];
    }
    if (!unused && ever_used < MOST_TENANTS)
        unused = &tenants[ever_used++];
    if (unused)
        unused->name = name;
    return unused;
}

void ingest_claim_begin(struct ingest_claim *claim, struct str tenant, size_t held) {
    *claim = (struct ingest_claim){.memory = {.held = (ptrdiff_t)held, .use = MEM_FOR_WRITE}};
    pthread_mutex_lock(&lock);
    claim->tenant = find_tenant(hash_bytes(tenant.ptr, tenant.len));
    if (claim->tenant) {
        claim->tenant->requests++;
        claim->tenant->held += (ptrdiff_t)held;
        claim->memory.together = &claim->tenant->held;
    }
    pthread_mutex_unlock(&lock);
    claim->outer = mem_set_claim(&claim->memory);
}

/* What the request left in a head is no longer counted as its tenant's: the store bounds that. */
void ingest_claim_end(struct ingest_claim *claim) {
    mem_set_claim(claim->outer);
    if (!claim->tenant)
        return;
    pthread_mutex_lock(&lock);
    claim->tenant->held -= claim->memory.held;
    claim->tenant->requests--;
    pthread_mutex_unlock(&lock);
}
