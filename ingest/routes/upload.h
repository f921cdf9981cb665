/* One request to /ingest. */
#ifndef INGEST_ROUTES_UPLOAD_H
#define INGEST_ROUTES_UPLOAD_H
#include "ingest/routes/batch.h"
#include "ingest/routes/name.h"
#include "pkg/base/clock.h"
#include "pkg/rpc/rpc.h"

enum { UPLOAD_DEFAULT_RATE = 100 };

struct upload {
    struct batch batch;
    struct str content_type, body;
    struct app_name name; /* a reader may take a suffix off `app` */
    struct str spy;
    int64_t from, until; /* now, unless given */
    bool has_from, has_until, has_rate;
    bool is_auto, retime;
    bool has_cumulative; /* the request has set the batch's `may_be_cumulative` itself */
    uint64_t rate;       /* samples a second, rounded up; only for the digest */
    int64_t period;      /* nanoseconds a sample; 0 leaves them as counts */
};

/* Whether a profile tells when it was taken. A time in 1970 is some other clock's. */
static inline bool upload_is_dated(const struct profile *profile) {
    return !profile->foreign_clock && profile->time >= 365 * CLOCK_DAY;
}

/* The route; `ingester` is a struct ingester. */
bool upload_route(void *ingester, struct rpc_call *call, const struct route_request *request,
                  struct route_response *response, struct status *st);

/* The readers of bodies. Each fills `batch.read` with profiles that have their stored types, values
 * and times, and adds what it read to the batch's digest. */
bool upload_read_pprof(struct upload *upload, struct status *st);
bool upload_read_jfr(struct upload *upload, struct status *st);
bool upload_read_any(struct upload *upload, struct status *st);

/* For formats that have only stacks and counts, and for speedscope. */
bool upload_read_stacks(struct upload *upload, const struct format *format, struct status *st);

/* Gives profiles of those formats the type that the suffix of `app` selects, and the time `from`.
 */
bool upload_type_stacks(struct upload *upload, struct status *st);

/* Whether `app` has such a suffix. */
bool upload_names_type(const struct upload *upload);

/* Whether the total of such a profile would still fit in 63 bits after that. */
bool upload_total_fits(const struct upload *upload, const struct profile *profile);

/* The reply to format=auto, as JSON: before the profiles are stored, what they are, and after that,
 * the notes. The second step needs no more memory. */
bool upload_describe(struct upload *upload, struct str service, struct buf *out, struct status *st);
void upload_end_description(struct upload *upload, struct buf *out);
#endif
