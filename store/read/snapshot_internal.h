/* What the files that read the store share. */
#ifndef STORE_READ_SNAPSHOT_INTERNAL_H
#define STORE_READ_SNAPSHOT_INTERNAL_H
#include "store/internal.h"
#include "store/read/snapshot.h"

struct snapshot {
    struct store *store;
    struct catalog *catalog;
    int64_t horizon, fresh_as_of;
    /* Heads before this one are not searched for retries: a seal keeps all that no block has. */
    size_t first_head;
    uint32_t visible[]; /* of each head */
};

/* The newest catalog as it stands, with retention not applied. */
struct snapshot *snapshot_of_catalog(struct store *store, struct status *st);

/* Every row of every tenant. */
extern const struct selection select_everything;

/* Each appends the slices of one block or head. */
bool slices_of_block(struct store *store, const struct block_meta *meta,
                     const struct selection *selection, struct time_range times, struct slices *out,
                     struct status *st);
bool slices_of_head(const struct snapshot *snapshot, size_t index,
                    const struct selection *selection, struct time_range times, struct slices *out,
                    struct status *st);

/* The places of the scope's rows within `times`: from *first up to *end. */
void scope_range(const struct block_rows *rows, uint32_t scope, struct time_range times,
                 uint32_t *first, uint32_t *end);

/* Takes out of a head's picked rows, which have their ids, those that a block or an earlier head of
 * the snapshot has too. */
bool drop_retries(const struct slice *slice, struct picked *picked, struct status *st);
#endif
