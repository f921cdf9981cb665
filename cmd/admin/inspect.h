/* Telling what a store holds. */
#ifndef CMD_ADMIN_INSPECT_H
#define CMD_ADMIN_INSPECT_H
#include "cmd/admin/job.h"

bool admin_inspect(struct admin *admin, struct status *st);

/* The lines that end its listing. */
bool inspect_summarise(struct admin *admin, struct status *st);
void inspect_write_policy(struct policy policy, struct buf *out);

/* A line for each tenant that a limits file has given a retention. */
bool inspect_write_terms(struct admin *admin, struct status *st);

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
#endif
