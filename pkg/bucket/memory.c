/* A bucket on the counted heap, for the few small objects of a server that has no store. */
#include <pthread.h>

#include "pkg/base/arena.h"
#include "pkg/base/clock.h"
#include "pkg/base/vec.h"
#include "pkg/bucket/backend.h"
#include "pkg/bucket/bucket.h"

struct object {
    struct object *next;
    char key[BUCKET_MAX_KEY + 1];
    struct bucket_version version;
    int64_t modified;
    size_t size;
    char bytes[];
};

struct memory {
    struct bucket bucket;
    pthread_mutex_t lock;
    struct object *first; /* in the order of their keys */
};

/* Takes the lock. Gives the link to the key's object, or to where that would be. */
static struct object **lock_at(struct bucket *bucket, const char *key) {
    struct memory *memory = (struct memory *)bucket;
    pthread_mutex_lock(&memory->lock);
    struct object **link = &memory->first;
    while (*link && strcmp((*link)->key, key) < 0)
        link = &(*link)->next;
    return link;
}

static void unlock(struct bucket *bucket) {
    pthread_mutex_unlock(&((struct memory *)bucket)->lock);
}

static struct object *if_named(struct object *object, const char *key) {
    return object && strcmp(object->key, key) == 0 ? object : NULL;
}

static bool get(struct bucket *bucket, const char *key, struct buf *out,
                struct bucket_version *version, struct status *st) {
    const struct object *object = if_named(*lock_at(bucket, key), key);
    if (object)
        buf_add(out, object->bytes, object->size);
    if (object && version)
        *version = object->version;
    unlock(bucket);
    return object ? buf_ok(out, st) : bucket_fail_absent(st);
}

static bool put(struct bucket *bucket, const char *key, struct str bytes,
                const struct bucket_version *expected, struct bucket_version *written,
                struct status *st) {
    struct object *made = mem_array_raw(sizeof *made + bytes.len, 1, st);
    if (!made)
        return false;
    *made = (struct object){
        .version = bucket_version_of(bytes), .modified = clock_unix(), .size = bytes.len};
    memcpy(made->key, key, strlen(key) + 1);
    memcpy(made->bytes, bytes.len ? bytes.ptr : "", bytes.len);
    if (written)
        *written = made->version;

    struct object **link = lock_at(bucket, key), *old = if_named(*link, key);
    bool holds = expected ? old && strcmp(old->version.text, expected->text) == 0 : !old;
    if (holds) {
        made->next = old ? old->next : *link;
        *link = made;
    }
    unlock(bucket);
    mem_free(holds ? old : made);
    return holds || bucket_fail_condition(expected, st);
}

static bool remove_object(struct bucket *bucket, const char *key, struct status *st) {
    (void)st;
    struct object **link = lock_at(bucket, key), *old = if_named(*link, key);
    if (old)
        *link = old->next;
    unlock(bucket);
    mem_free(old);
    return true;
}

struct found {
    VEC_OF(struct bucket_entry);
    struct arena keys;
};

static bool note(const struct object *object, const struct bucket_listing *listing,
                 struct found *found, struct status *st) {
    struct str key = str_from(object->key);
    if (listing->folders) {
        const char *slash = strchr(object->key + strlen(listing->prefix), '/');
        key.len = slash ? (size_t)(slash + 1 - object->key) : 0;
    }
    if (!key.len || str_compare(key, str_from(listing->after)) <= 0 ||
        (found->len && str_is(key, found->at[found->len - 1].key)))
        return true;
    struct bucket_entry entry = {arena_text(&found->keys, key, st), object->size, object->modified};
    return entry.key && vec_push(found, entry, st);
}

static bool list(struct bucket *bucket, const struct bucket_listing *listing, struct status *st) {
    struct found found = {0};
    bool ok = true;
    for (const struct object *object = *lock_at(bucket, listing->prefix);
         ok && object && str_has_prefix(str_from(object->key), str_from(listing->prefix));
         object = object->next)
        ok = note(object, listing, &found, st);
    unlock(bucket);
    for (size_t i = 0; ok && i < found.len; i++)
        ok = listing->visit(listing->arg, &found.at[i], st);
    vec_release(&found);
    arena_release(&found.keys);
    return ok;
}

static void close_memory(struct bucket *bucket) {
    struct memory *memory = (struct memory *)bucket;
    for (struct object *object = memory->first, *next; object; object = next) {
        next = object->next;
        mem_free(object);
    }
    mem_free(memory);
}

struct bucket *bucket_open_memory(struct status *st) {
    static const struct bucket_backend backend = {.get = get,
                                                  .put = put,
                                                  .remove = remove_object,
                                                  .list = list,
                                                  .close = close_memory,
                                                  .is_local = true};
    struct memory *memory = mem_new(struct memory, st);
    if (!memory)
        return NULL;
    *memory =
        (struct memory){{.backend = &backend, .name = "memory"}, PTHREAD_MUTEX_INITIALIZER, NULL};
    return &memory->bucket;
}
