/* What the subcommands of `fornax admin` do, given an open store. */
#ifndef CMD_ADMIN_WORK_H
#define CMD_ADMIN_WORK_H
#include "cmd/storage.h"
#include "store/store.h"

struct admin_settings {
    struct storage_settings storage;
    size_t memory_limit;
    uint64_t block_size;
    bool drop_damaged, services, dry_run;
    const char *tenant;
    const char *from, *until;
    struct time_range times; /* what those two say */
};

struct admin {
    const struct admin_settings *settings;
    const char *selector; /* of `delete` */
    struct bucket *bucket;
    struct store *store;
    struct buf out; /* printed if the work succeeds */
};

bool admin_verify(struct admin *admin, struct status *st);
bool admin_inspect(struct admin *admin, struct status *st);
bool admin_compact(struct admin *admin, struct status *st);
bool admin_delete(struct admin *admin, struct status *st);
#endif
