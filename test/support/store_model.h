/* Random profiles, a plain list of those that a store should hold, and checks of one against the
 * other. The model takes nothing from the counted heap. */
#ifndef TEST_SUPPORT_STORE_MODEL_H
#define TEST_SUPPORT_STORE_MODEL_H
#include "querier/engine/read.h"
#include "store/catalog/catalog.h"
#include "store/store.h"
#include "test/support/testing.h"

enum { MODEL_MOST_PROFILES = 3000, MODEL_MOST_SAMPLES = 24, MODEL_BATCH = 3 };

/* So that it crosses midnight. */
#define MODEL_START (INT64_C(20000) * CLOCK_DAY - 3 * CLOCK_HOUR)

enum fate {
    FATE_STORED,
    FATE_ABSENT,
    FATE_UNKNOWN, /* its push or its deletion failed */
};

struct model_profile {
    struct hash128 id;
    unsigned tenant, service, pod;
    int64_t time;
    size_t batch; /* the index of the first profile that was pushed with it */
    enum fate fate;
    bool deleted; /* a deletion has selected it */
    size_t sample_count;
    struct {
        unsigned stack, span; /* a span of 0 is none */
        int64_t values[2];
    } samples[MODEL_MOST_SAMPLES];
};

struct model {
    uint64_t seed;
    int64_t span; /* of the times, from MODEL_START */
    size_t count;
    struct model_profile profiles[MODEL_MOST_PROFILES];
};

struct model *model_new(uint64_t seed, int64_t span); /* release it with free */

/* Pushes a batch of new profiles. */
bool model_push(struct model *model, struct store *store, struct status *st);

/* Pushes an earlier batch again. */
bool model_retry(struct model *model, struct store *store, struct status *st);

/* Deletes by a random selector and range. */
bool model_delete(struct model *model, struct store *store, struct status *st);

/* Fails the test unless the store has each stored row exactly once, and no absent one. Learns the
 * fate of the unknown, of which a batch must be there whole or not at all. */
void model_settle(struct model *model, const struct querier *querier);

/* Asks for a tree, a profile, points and series by a random selection, or of everything. Fails the
 * test on a wrong answer, and returns false on an error. */
bool model_query(struct model *model, const struct querier *querier, bool everything,
                 struct status *st);
#endif
