/* Rates and levels as people read them. ui/page/fleet/amounts.js has the same rules. */
#ifndef FINDINGS_AMOUNT_H
#define FINDINGS_AMOUNT_H
#include "pkg/base/buf.h"
#include "pkg/model/profile_type.h"

/* Without its sign: "0.250 cores", "1.25 MiB/s", or for a level "12.5 MiB" and "340 goroutines". */
void amount_write(const struct profile_type *type, bool is_level, double value, struct buf *out);

/* Without its sign: "0.25%", "3.1%", "17%". */
void amount_write_share(double share, struct buf *out);

/* "17% of the service's", or "10 times the service's mean": a share is of the mean over the range,
 * which an hour of a fast leak can exceed. */
void amount_write_part_of_service(double share, struct buf *out);

/* "1 service", "1,200 profiles". */
void amount_write_count(uint64_t count, const char *noun, struct buf *out);
#endif
