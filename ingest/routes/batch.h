/* What a write route does around reading: decompress before, and store or refuse after. */
#ifndef INGEST_ROUTES_BATCH_H
#define INGEST_ROUTES_BATCH_H
#include "ingest/ingest.h"
#include "pkg/codec/compression.h"

/* The profiles of one request. */
struct batch {
    const struct ingester *ingester;
    struct str tenant;
    struct format_result read;
    struct hash128 content;
    struct ingest_report report;

    bool may_be_cumulative; /* nothing shows that the sender has subtracted */
    int64_t recorded;       /* for that: the time that the body states, or 0 */

    /* If set, the number of the message of each profile, and then bad messages are left out. */
    const struct ids *messages;
    struct ingest_rejects rejects;

    bool too_large; /* it was refused for --max-profile-size, or as too heavy for --memory-limit */
};

/* Adds to what tells this request from another. It is given parts and never a whole multipart body,
 * as a client's retry may have another boundary. */
void batch_digest(struct batch *batch, struct str bytes);

/* Holds *bytes to --max-profile-size. If compressed, they are replaced by their expansion, which
 * then lies in `store`. */
bool batch_expand(const struct batch *batch, struct str *bytes, enum compression compression,
                  struct buf *store, struct status *st);

/* Both count a refusal, and leave STATUS_INVALID_ARGUMENT for a permanent fault and
 * STATUS_UNAVAILABLE for a passing one; see ingest_refuse. Each profile is stored with `labels` and
 * its default name. */
bool batch_store(struct batch *batch, struct labels labels, struct status *st);
bool batch_refuse(struct batch *batch, struct str service, enum ingest_refusal reason,
                  struct status *st);
#endif
