/* The state that the store's files share, and what they ask of each other. */
#ifndef STORE_INTERNAL_H
#define STORE_INTERNAL_H
#include "pkg/base/cancel.h"
#include "pkg/sys/log.h"
#include "store/catalog/manifest.h"
#include "store/head/head.h"

/* One generation of the manifest, with a head for each of its logs. It never changes. */
struct catalog {
    struct manifest manifest;
    struct head **heads;
    size_t references;     /* under the store's lock */
    struct catalog *older; /* the next that is still in use */
};

/* A block or a log that is no longer listed, waiting to be deleted. */
struct trash {
    struct hash128 id;
    bool is_log;
    int64_t generation; /* the first without it */
    int64_t due;        /* on the steady clock */
};

/* Something that a thread of its own does again and again. */
struct chore {
    struct store *store;
    const struct chore_kind *kind;
    pthread_t thread;
    bool started, wanted;
    struct log_limit complaints;
};

enum { CHORE_SEAL, CHORE_TIDY, CHORE_WATCH, CHORE_COUNT };

/* Locks are taken in the order in which they stand here, and before those of heads. */
struct store {
    struct store_options options; /* with the defaults filled in */
    struct cache *cache;
    struct cancel closing;
    atomic_bool queried;

    pthread_mutex_t seal_lock, compact_lock;
    VEC(struct hash128) damaged_blocks; /* that compaction passes over; under compact_lock */
    bool has_reserve;                   /* under compact_lock */
    int64_t next_sweep;                 /* under compact_lock */

    pthread_mutex_t writer_lock;
    pthread_cond_t writer_changed;
    struct head *active; /* the own head that takes pushes, or NULL */
    bool opening, committing;
    struct status open_failure; /* of the last try to open a head */
    struct push *queue;         /* newest first */
    int64_t last_group;

    pthread_mutex_t follow_lock; /* over reading others' logs, and the next two */
    struct status follow_failure;
    int64_t follow_failed_at;

    pthread_mutex_t commit_lock;

    pthread_mutex_t lock; /* over the rest; never held across I/O */
    pthread_cond_t chores_changed;
    struct catalog *catalog; /* the newest */
    struct head *entering;   /* an own head on its way into the manifest */
    int64_t fresh_as_of;     /* when the last whole catching up began, on the steady clock */
    struct status read_failure, write_failure;
    VEC(struct trash) trash;
    struct chore chores[CHORE_COUNT];
};

static inline bool store_is_shared(const struct store *store) {
    return store->options.bucket && bucket_is_shared(store->options.bucket);
}

/* catalog.c */
struct catalog *catalog_acquire(struct store *store);
void catalog_release(struct store *store, struct catalog *catalog); /* accepts NULL */
/* Makes it the newest catalog, unless there is a newer one. Takes the manifest over either way. */
bool catalog_adopt(struct store *store, struct manifest *manifest, struct status *st);
/* manifest_get, where one that is missing or older than the catalog is STATUS_DATA_LOSS. */
bool catalog_get_manifest(struct store *store, struct manifest *manifest, struct status *st);
bool catalog_reload(struct store *store, struct status *st); /* the manifest alone */
/* Whether its log was listed when the manifest was last read. One that is lost lists nothing. */
bool catalog_lists(struct store *store, const struct head *head);
/* Makes sure that the newest catalog has all that others had acknowledged at `moment`. */
bool catalog_catch_up(struct store *store, int64_t moment, struct status *st);
/* Reads all of a log; with `close` it then grows no more. Damage is STATUS_DATA_LOSS, unless the
 * log turns out to have been sealed meanwhile. */
bool catalog_check_log(struct store *store, struct head *head, bool close, struct status *st);
/* Keeps the outcome of the latest read or write for store_ready; NULL is success. */
void store_note(struct store *store, struct status *slot, const struct status *failure);

/* commit.c. STATUS_ABORTED says that the change is no longer possible; the catalog is then newer.
 * Blocks that stay in change->add are not listed, and are the caller's to use again or to trash. */
bool commit_change(struct store *store, struct change *change, struct status *st);

/* sweep.c. Without memory, the first two leave the objects to a later sweep. */
void trash_blocks(struct store *store, const struct block_metas *blocks, int64_t generation);
void trash_log(struct store *store, const struct hash128 *id, int64_t generation);
bool trash_empty(struct store *store, struct status *st); /* of what is due */
/* Finds what a crash left behind. `alone` says that nothing is being written. */
bool sweep(struct store *store, bool alone, struct status *st);

/* writer.c */
void writer_close_head(struct store *store, int64_t created_before);
bool writer_is_done_with(struct store *store, const struct head *head);

/* seal.c. Seals the heads that are due; with `all`, closes and seals every one. */
bool seal_heads(struct store *store, bool all, struct status *st);
/* Seals what can be read of a damaged head. */
bool seal_remains(struct store *store, struct head *head, struct status *st);

/* verify.c. It reads past the cache. A block that is missing is STATUS_DATA_LOSS too. */
bool verify_block(struct store *store, const struct block_meta *block, struct status *st);

/* retention.c */
bool retention_apply(struct store *store, struct status *st);

/* chores.c */
bool chores_start(struct store *store, struct status *st);
void chores_wake(struct store *store, int chore);
void chores_stop(struct store *store);
#endif
