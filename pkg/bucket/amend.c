#include "pkg/bucket/amend.h"

#include "pkg/base/clock.h"
#include "pkg/base/hash.h"
#include "pkg/sys/pool.h"

enum { MOST_TRIES = 32, HEAD_SIZE = 12, CHECKSUM_SIZE = 8 };

/* Only one thread of a process changes a key at a time, as all but one would lose anyway. */
struct key_lock {
    const char *key;
    struct key_lock *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static struct key_lock *locked_keys;

static bool is_taken(const char *key) {
    for (const struct key_lock *held = locked_keys; held; held = held->next)
        if (strcmp(held->key, key) == 0)
            return true;
    return false;
}

static void lock_key(struct key_lock *held) {
    pthread_mutex_lock(&lock);
    while (is_taken(held->key))
        pthread_cond_wait(&unlocked, &lock);
    held->next = locked_keys;
    locked_keys = held;
    pthread_mutex_unlock(&lock);
}

static void unlock_key(const struct key_lock *held) {
    pthread_mutex_lock(&lock);
    struct key_lock **link = &locked_keys;
    while (*link != held)
        link = &(*link)->next;
    *link = held->next;
    pthread_cond_broadcast(&unlocked);
    pthread_mutex_unlock(&lock);
}

bool amend_object(const char *key, bool (*try_once)(void *arg, bool *has_lost, struct status *st),
                  void *arg, struct status *st) {
    struct key_lock held = {.key = key};
    uint64_t seed;
    hash_random(&seed, sizeof seed);
    pool_wait_begin();
    lock_key(&held);
    bool ok = false, has_lost = true;
    for (uint64_t tries = 0; !ok && has_lost && tries < MOST_TRIES; tries++) {
        if (tries)
            clock_sleep((int64_t)(hash_next(&seed) % (10 * tries)) * CLOCK_MILLISECOND);
        has_lost = false;
        ok = try_once(arg, &has_lost, st);
    }
    unlock_key(&held);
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
