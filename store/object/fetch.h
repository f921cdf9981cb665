/* Getting pieces of blocks and logs as they are stored, through the cache. Whatever is read is
 * checked first: damage is STATUS_DATA_LOSS, an object that is gone is STATUS_STALE, and both name
 * the object. Any thread. */
#ifndef STORE_OBJECT_FETCH_H
#define STORE_OBJECT_FETCH_H
#include "pkg/base/vec.h"
#include "pkg/bucket/bucket.h"
#include "pkg/sys/cache.h"
#include "store/encoding/extent.h"

struct fetcher { /* both are borrowed */
    struct bucket *bucket;
    struct cache *cache;
};

struct piece {
    struct hash128 id; /* of the block or the log */
    struct extent extent;
    struct extent holder; /* unless it is empty, a run around it that is fetched and cached whole */
    uint32_t group;       /* which object of the log; 0 for a block */
    bool unchecked;       /* it has no checksum, as its bytes hold their own */

    /* Set by fetching. */
    bool was_read;     /* the cache lacked it */
    const char *bytes; /* with BITPACK_PADDING */
    struct cache_pin *pin;
};

struct pieces {
    VEC_OF(struct piece);
};

static inline struct str piece_view(const struct piece *piece) {
    return str_bytes(piece->bytes, (size_t)piece->extent.size);
}

/* The bytes that are read to fetch the piece. Pieces that read the same bytes have the same hash.
 */
static inline struct extent piece_run(const struct piece *piece) {
    return piece->holder.size ? piece->holder : piece->extent;
}
uint64_t piece_hash(const struct piece *piece);

/* A piece that is held by `holder` if it lies within that. */
struct piece piece_within(const struct hash128 *id, struct extent extent, struct extent holder);

/* Reads all that the cache lacks in one go, in as few requests as may be. Without `keep`, those
 * leave the cache again when they are unpinned. A damaged piece does not stop the others. Unpin
 * them all, also after a failure. */
bool fetch_pieces(struct fetcher fetcher, struct piece *pieces, size_t count, bool keep,
                  struct status *st);
void pieces_unpin(struct piece *pieces, size_t count);

/* Keeps bytes of the piece that came by another way, if they are sound and there is room. */
void fetch_offer(struct fetcher fetcher, struct piece piece, struct str bytes);

void fetch_forget(struct fetcher fetcher, const struct piece *piece);

/* Names the piece's object in a failure that arose from its content. Returns false. */
bool fetch_blame(struct fetcher fetcher, const struct piece *piece, struct status *st);
#endif
