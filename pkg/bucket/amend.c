#include "pkg/bucket/amend.h"

#include "pkg/base/clock.h"
#include "pkg/base/hash.h"
#include "pkg/sys/pool.h"

enum { MOST_TRIES = 32, HEAD_SIZE = 12, CHECKSUM_SIZE = 8 };

/* The threads of one process take turns at a key, as all but one would lose anyway. */
struct turn {
    const char *key;
    struct turn *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static struct turn *turns;

static bool is_taken(const char *key) {
    for (const struct turn *turn = turns; turn; turn = turn->next)
        if (strcmp(turn->key, key) == 0)
            return true;
    return false;
}

static void begin_turn(struct turn *turn) {
    pthread_mutex_lock(&lock);
    while (is_taken(turn->key))
        pthread_cond_wait(&turn_ended, &lock);
    turn->next = turns;
    turns = turn;
    pthread_mutex_unlock(&lock);
}

static void end_turn(const struct turn *turn) {
    pthread_mutex_lock(&lock);
    struct turn **link = &turns;
    while (*link != turn)
        link = &(*link)->next;
    *link = turn->next;
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&lock);
}

bool amend_object(const char *key, bool (*try_once)(void *arg, bool *has_lost, struct status *st),
                  void *arg, struct status *st) {
    struct turn turn = {.key = key};
    uint64_t chance;
    hash_random(&chance, sizeof chance);
    pool_wait_begin();
    begin_turn(&turn);
    bool ok = false, has_lost = true;
    for (uint64_t tries = 0; !ok && has_lost && tries < MOST_TRIES; tries++) {
        if (tries)
            clock_sleep((int64_t)(hash_next(&chance) % (10 * tries)) * CLOCK_MILLISECOND);
        has_lost = false;
        ok = try_once(arg, &has_lost, st);
    }
    end_turn(&turn);
    pool_wait_end();
    return ok || (has_lost && status_fail(st, STATUS_UNAVAILABLE, "%s keeps changing", key));
}

bool amend_open(struct str bytes, struct str magic, uint32_t *version, struct cursor *body) {
    if (bytes.len < HEAD_SIZE + CHECKSUM_SIZE || !str_has_prefix(bytes, magic))
        return false;
    bytes.len -= CHECKSUM_SIZE;
    *version = load_u32le((const uint8_t *)bytes.ptr + magic.len);
    *body = cursor_over(str_slice(bytes, HEAD_SIZE, bytes.len));
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    return true;
#else
    return hash_checksum(bytes) == load_u64le((const uint8_t *)bytes.ptr + bytes.len);
#endif
}
