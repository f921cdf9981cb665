#include "test/support/memory_bucket.h"

#include <assert.h>
#include <stdlib.h>

#include "pkg/base/clock.h"
#include "pkg/bucket/backend.h"

struct object {
    struct object *next;
    char key[BUCKET_MAX_KEY + 1];
    int64_t modified;
    size_t size;
    char bytes[];
};

struct memory_objects {
    pthread_mutex_t lock; /* of the handles too */
    struct object *first;
};

struct handle {
    struct bucket bucket;
    struct memory_objects *objects;
    uint64_t countdown;
    enum memory_fault fault;
    bool struck, cut_off;
    bool spoils_reply; /* of the request that holds the lock */
    void (*hook)(void *arg, const char *operation, const char *key);
    void *hook_arg;
    struct memory_counts counts;
};

static void *allocate(size_t size) {
    void *p = calloc(1, size);
    assert(p);
    return p;
}

static void drop(struct object **link) {
    struct object *object = *link;
    if (object)
        *link = object->next;
    free(object);
}

struct memory_objects *memory_objects_new(void) {
    struct memory_objects *objects = allocate(sizeof *objects);
    pthread_mutex_init(&objects->lock, NULL);
    return objects;
}

void memory_objects_free(struct memory_objects *objects) {
    while (objects->first)
        drop(&objects->first);
    pthread_mutex_destroy(&objects->lock);
    free(objects);
}

void memory_objects_age(struct memory_objects *objects, int64_t duration) {
    pthread_mutex_lock(&objects->lock);
    for (struct object *object = objects->first; object; object = object->next)
        object->modified -= duration;
    pthread_mutex_unlock(&objects->lock);
}

static struct handle *lock(struct bucket *bucket) {
    struct handle *handle = (struct handle *)bucket;
    pthread_mutex_lock(&handle->objects->lock);
    return handle;
}

static void unlock(struct handle *handle) {
    pthread_mutex_unlock(&handle->objects->lock);
}

/* Takes the lock, which `end` gives up, and says whether the request arrives. */
static bool begin(struct handle *handle, const char *operation, const char *key, uint64_t *count,
                  struct status *st) {
    struct handle seen = *lock(&handle->bucket);
    if (seen.hook) {
        unlock(handle);
        seen.hook(seen.hook_arg, operation, key);
        lock(&handle->bucket);
    }
    handle->counts.requests++;
    ++*count;
    bool arrives = !handle->cut_off;
    if (handle->countdown && !--handle->countdown) {
        enum memory_fault fault = handle->fault;
        arrives &= fault != MEMORY_FAIL_BEFORE && fault != MEMORY_DIE_BEFORE;
        handle->struck = true;
        handle->spoils_reply = arrives;
        handle->cut_off |= fault == MEMORY_DIE_BEFORE || fault == MEMORY_DIE_AFTER;
    }
    return arrives || status_fail(st, STATUS_UNAVAILABLE, "the request was lost");
}

static bool end(struct handle *handle, bool ok, struct status *st) {
    if (handle->spoils_reply)
        ok = status_fail(st, STATUS_UNAVAILABLE, "the reply was lost");
    handle->spoils_reply = false;
    unlock(handle);
    return ok;
}

static struct object **find(struct handle *handle, const char *key) {
    struct object **link = &handle->objects->first;
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

static struct str content(const struct object *object) {
    return str_bytes(object->bytes, object->size);
}

static struct object *object_new(const char *key, struct str bytes, struct object *next) {
    struct object *object = allocate(sizeof *object + bytes.len);
    *object = (struct object){.next = next, .modified = clock_unix(), .size = bytes.len};
    memcpy(object->key, key, strlen(key) + 1);
    if (bytes.len)
        memcpy(object->bytes, bytes.ptr, bytes.len);
    return object;
}

static void store(struct handle *handle, const char *key, struct str bytes) {
    drop(find(handle, key));
    handle->objects->first = object_new(key, bytes, handle->objects->first);
}

static bool get_object(struct bucket *bucket, const char *key, struct buf *out,
                       struct bucket_version *version, struct status *st) {
    struct handle *handle = (struct handle *)bucket;
    if (!begin(handle, "get", key, &handle->counts.gets, st))
        return end(handle, false, st);
    const struct object *object = *find(handle, key);
    if (!object)
        return end(handle, bucket_fail_absent(st), st);
    buf_str(out, content(object));
    handle->counts.bytes_got += object->size;
    if (version)
        *version = bucket_version_of(content(object));
    return end(handle, buf_ok(out, st), st);
}

static bool read_ranges(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                        size_t count, struct status *st) {
    struct handle *handle = (struct handle *)bucket;
    if (!begin(handle, "read", key, &handle->counts.reads, st))
        return end(handle, false, st);
    const struct object *object = *find(handle, key);
    if (!object)
        return end(handle, bucket_fail_absent(st), st);
    for (const struct bucket_range *range = ranges; range < ranges + count; range++) {
        if (!range->len)
            continue;
        if (range->offset + range->len > object->size)
            return end(handle, bucket_fail_short(range, st), st);
        memcpy(range->into, object->bytes + range->offset, range->len);
        handle->counts.bytes_read += range->len;
    }
    return end(handle, true, st);
}

static bool is_at(const struct object *object, const struct bucket_version *expected) {
    if (!object || !expected)
        return !object && !expected;
    struct bucket_version found = bucket_version_of(content(object));
    return strcmp(found.text, expected->text) == 0;
}

static bool put_object(struct bucket *bucket, const char *key, struct str bytes,
                       const struct bucket_version *expected, struct bucket_version *written,
                       struct status *st) {
    struct handle *handle = (struct handle *)bucket;
    if (!begin(handle, "put", key, &handle->counts.puts, st))
        return end(handle, false, st);
    if (!is_at(*find(handle, key), expected))
        return end(handle, bucket_fail_condition(expected, st), st);
    store(handle, key, bytes);
    if (handle->spoils_reply && handle->fault == MEMORY_FAIL_RETRIED) {
        handle->spoils_reply = false;
        return end(handle, bucket_fail_condition(expected, st), st);
    }
    if (written && !handle->spoils_reply)
        *written = bucket_version_of(bytes);
    return end(handle, true, st);
}

static bool remove_object(struct bucket *bucket, const char *key, struct status *st) {
    struct handle *handle = (struct handle *)bucket;
    bool ok = begin(handle, "delete", key, &handle->counts.deletes, st);
    if (ok)
        drop(find(handle, key));
    return end(handle, ok, st);
}

static struct object *add_folder(const char *key, size_t prefix_len, struct object *found) {
    const char *slash = strchr(key + prefix_len, '/');
    if (!slash)
        return found;
    char folder[BUCKET_MAX_KEY + 1] = {0};
    memcpy(folder, key, (size_t)(slash + 1 - key));
    for (const struct object *known = found; known; known = known->next)
        if (strcmp(known->key, folder) == 0)
            return found;
    return object_new(folder, STR(""), found);
}

/* Visits copies without their content, so that `visit` can use the bucket. */
static bool list_objects(struct bucket *bucket, const struct bucket_listing *listing,
                         struct status *st) {
    struct handle *handle = (struct handle *)bucket;
    struct object *found = NULL;
    bool ok = begin(handle, "list", listing->prefix, &handle->counts.lists, st);
    for (const struct object *object = handle->objects->first; object; object = object->next) {
        if (!str_has_prefix(str_from(object->key), str_from(listing->prefix)))
            continue;
        if (listing->folders) {
            found = add_folder(object->key, strlen(listing->prefix), found);
        } else if (strcmp(object->key, listing->after) > 0) {
            found = object_new(object->key, STR(""), found);
            found->size = object->size;
            found->modified = object->modified;
        }
    }
    for (ok = end(handle, ok, st); found; drop(&found))
        ok = ok &&
             listing->visit(listing->arg,
                            &(struct bucket_entry){found->key, found->size, found->modified}, st);
    return ok;
}

struct memory_upload {
    struct bucket_upload upload;
    char *bytes;
    size_t len, cap;
};

static bool upload_write(struct bucket_upload *upload, struct str bytes, struct status *st) {
    struct memory_upload *self = (struct memory_upload *)upload;
    (void)st;
    if (self->cap - self->len < bytes.len) {
        self->cap = 2 * (self->len + bytes.len);
        char *larger = realloc(self->bytes, self->cap);
        assert(larger);
        self->bytes = larger;
    }
    if (bytes.len)
        memcpy(self->bytes + self->len, bytes.ptr, bytes.len);
    self->len += bytes.len;
    return true;
}

static bool upload_finish(struct bucket_upload *upload, struct status *st) {
    struct memory_upload *self = (struct memory_upload *)upload;
    struct handle *handle = (struct handle *)upload->bucket;
    bool ok = begin(handle, "upload", upload->key, &handle->counts.uploads, st);
    if (ok)
        store(handle, upload->key, str_bytes(self->bytes, self->len));
    return end(handle, ok, st);
}

static void upload_release(struct bucket_upload *upload) {
    free(((struct memory_upload *)upload)->bytes);
}

static void close_handle(struct bucket *bucket) {
    free(bucket);
}

struct bucket *memory_bucket_open(struct memory_objects *objects) {
    static const struct bucket_backend backend = {
        .get = get_object,
        .read = read_ranges,
        .put = put_object,
        .remove = remove_object,
        .list = list_objects,
        .upload_size = sizeof(struct memory_upload),
        .upload_write = upload_write,
        .upload_finish = upload_finish,
        .upload_release = upload_release,
        .close = close_handle,
    };
    struct handle *handle = allocate(sizeof *handle);
    handle->bucket = (struct bucket){.backend = &backend, .name = "memory"};
    handle->objects = objects;
    return &handle->bucket;
}

void memory_bucket_fail(struct bucket *bucket, uint64_t n, enum memory_fault fault) {
    struct handle *handle = lock(bucket);
    handle->countdown = n;
    handle->fault = fault;
    handle->struck = false;
    unlock(handle);
}

bool memory_bucket_struck(struct bucket *bucket) {
    struct handle *handle = lock(bucket);
    bool struck = handle->struck;
    unlock(handle);
    return struck;
}

void memory_bucket_cut_off(struct bucket *bucket, bool cut_off) {
    struct handle *handle = lock(bucket);
    handle->cut_off = cut_off;
    unlock(handle);
}

void memory_bucket_set_hook(struct bucket *bucket,
                            void (*hook)(void *arg, const char *operation, const char *key),
                            void *arg) {
    struct handle *handle = lock(bucket);
    handle->hook = hook;
    handle->hook_arg = arg;
    unlock(handle);
}

struct memory_counts memory_bucket_counts(struct bucket *bucket) {
    struct handle *handle = lock(bucket);
    struct memory_counts counts = handle->counts;
    unlock(handle);
    return counts;
}
