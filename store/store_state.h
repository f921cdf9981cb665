/* What the files of the store share. store.c opens and closes it, store_chores.c has its threads,
 * and store_work.c what those and an operator ask of it. */
#ifndef STORE_STORE_STATE_H
#define STORE_STORE_STATE_H
#include "store/maintain/compactor.h"
#include "store/maintain/sealer.h"
#include "store/maintain/undelete.h"
#include "store/read/snapshot.h"
#include "store/store_options.h"
#include "store/writer.h"

/* Each has a thread, so that a long compaction holds up neither sealing nor keeping up with other
 * processes. */
enum { CHORE_SEAL, CHORE_COMPACT, CHORE_WATCH, CHORE_COUNT };

struct store {
    struct store_options options; /* with the defaults filled in */
    size_t largest_head;
    atomic_bool is_warm; /* it has read the open logs and the newest indexes */
    int64_t warmed_generation, gauged_generation;
    atomic_bool keeps_up;
    struct stray_watch strays;
    struct cancel closing;
    struct cache *cache;
    struct catalog *catalog;
    struct follower *follower;
    struct compactor *compactor;
    struct sealer *sealer;
    struct writer *writer;
    struct catalog_source source, whole_source;
    struct progress until_closing;
    struct chore chores[CHORE_COUNT];
};

static inline bool changes_anything(const struct store_options *options) {
    return options->writes || options->compacts;
}

static inline bool answers_queries(const struct store_options *options) {
    return options->writes == options->compacts; /* it does both, or nothing else */
}

static inline bool has_chores(const struct store_options *options) {
    return options->bucket && !options->manual;
}

void store_init_chores(struct store *store);
void store_stop_chores(struct store *store);

bool store_seal_due(struct store *store, struct status *st);
#endif
