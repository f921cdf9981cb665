/* A content has a store, and so a cache, of its own. It cannot itself be in a `struct cache`, which
 * destroys things while memory is being reclaimed. */
#include "source/adhoc/shelf.h"

#include "pkg/base/mem_claim.h"

#define STALE_AFTER (5 * CLOCK_MINUTE)

enum { MOST_UNUSED = 16 };

struct entry {
    struct entry *next; /* which was given back earlier */
    struct hash128 key;
    struct adhoc_content *content; /* NULL while it is being read */
    size_t size, users;
    int64_t used_at;
};

struct adhoc_shelf {
    struct bucket *bucket;
    struct adhoc_loader loader;
    _Atomic int64_t tidy_at;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t loaded;
    struct entry *first;
};

struct adhoc_shelf *adhoc_shelf_new(struct bucket *bucket, struct adhoc_loader loader,
                                    struct status *st) {
    struct adhoc_shelf *shelf = mem_new(struct adhoc_shelf, st);
    if (shelf)
        *shelf = (struct adhoc_shelf){
            bucket, loader, INT64_MAX, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};
    return shelf;
}

static void free_entries(struct entry *entry) {
    for (struct entry *next; entry; entry = next) {
        next = entry->next;
        if (entry->content)
            entry->content->free(entry->content);
        mem_free(entry);
    }
}

void adhoc_shelf_free(struct adhoc_shelf *shelf) {
    if (shelf)
        free_entries(shelf->first);
    mem_free(shelf);
}

/* Gives the lock up, and frees what is stale, does not fit, or could not be read. */
static void unlock_and_tidy(struct adhoc_shelf *shelf) {
    size_t room = mem_limit() ? mem_limit() / 8 : SIZE_MAX, kept = 0;
    int64_t now = clock_steady(), tidy_at = INT64_MAX;
    struct entry *gone = NULL;
    for (struct entry **link = &shelf->first, *entry; (entry = *link);) {
        bool fits = entry->size <= room && kept < MOST_UNUSED;
        if (!entry->users && !(entry->content && fits && now < entry->used_at + STALE_AFTER)) {
            *link = entry->next;
            entry->next = gone;
            gone = entry;
            continue;
        }
        if (!entry->users) {
            room -= entry->size;
            kept++;
            tidy_at = entry->used_at + STALE_AFTER;
        }
        link = &entry->next;
    }
    shelf->tidy_at = tidy_at;
    pthread_mutex_unlock(&shelf->lock);
    free_entries(gone);
}

void adhoc_shelf_tidy(struct adhoc_shelf *shelf) {
    if (shelf->tidy_at == INT64_MAX || clock_steady() < shelf->tidy_at)
        return;
    pthread_mutex_lock(&shelf->lock);
    unlock_and_tidy(shelf);
}

void adhoc_shelf_give_back(struct adhoc_shelf *shelf, const struct adhoc_content *content) {
    if (!content)
        return;
    pthread_mutex_lock(&shelf->lock);
    struct entry **link = &shelf->first;
    while ((*link)->content != content)
        link = &(*link)->next;
    struct entry *entry = *link;
    entry->users--;
    entry->used_at = clock_steady();
    *link = entry->next;
    entry->next = shelf->first;
    shelf->first = entry;
    unlock_and_tidy(shelf);
}

static struct entry *find(const struct adhoc_shelf *shelf, const struct hash128 *key) {
    struct entry *entry = shelf->first;
    while (entry && !hash128_equal(&entry->key, key))
        entry = entry->next;
    return entry;
}

/* Gives the key's entry, with one more user. If that has no content, the caller must load it. */
static struct entry *take_entry(struct adhoc_shelf *shelf, struct hash128 key, struct status *st) {
    struct entry *fresh = mem_new(struct entry, st), *entry = NULL;
    bool ok = fresh != NULL;
    pool_wait_begin();
    pthread_mutex_lock(&shelf->lock);
    while (ok && (entry = find(shelf, &key)) && !entry->content)
        ok = cancel_wait(&shelf->loaded, &shelf->lock, st);
    if (ok && !entry) {
        *fresh = (struct entry){shelf->first, .key = key};
        entry = shelf->first = fresh;
        fresh = NULL;
    }
    if (ok)
        entry->users++;
    pthread_mutex_unlock(&shelf->lock);
    pool_wait_end();
    mem_free(fresh);
    return ok ? entry : NULL;
}

static struct adhoc_content *load(const struct adhoc_shelf *shelf, struct str tenant,
                                  const struct adhoc *upload, const struct str *bytes,
                                  struct status *st) {
    struct buf stored = {0};
    struct adhoc_content *content = NULL;
    if (bytes || adhoc_read(shelf->bucket, tenant, upload, &stored, st))
        content = shelf->loader.load(shelf->loader.self, tenant, upload,
                                     bytes ? *bytes : buf_view(&stored), st);
    buf_release(&stored);
    return content;
}

/* A content's size is what the thread's claim has grown by. */
static const struct adhoc_content *lend(struct adhoc_shelf *shelf, struct str tenant,
                                        const struct adhoc *upload, const struct str *bytes,
                                        struct status *st) {
    struct hash128 names[] = {hash_digest(tenant), hash_digest(upload->id)};
    struct entry *entry = take_entry(shelf, hash_digest(str_bytes(names, sizeof names)), st);
    if (!entry || entry->content)
        return entry ? entry->content : NULL;
    struct mem_claim own = {0}, *outer = mem_claim(), *claim = outer ? outer : &own;
    mem_set_claim(claim);
    ptrdiff_t before = claim->held;
    struct adhoc_content *content = load(shelf, tenant, upload, bytes, st);
    ptrdiff_t grown = claim->held - before;
    mem_set_claim(outer);

    pthread_mutex_lock(&shelf->lock);
    entry->content = content;
    entry->size = grown > 0 ? (size_t)grown : upload->size;
    entry->users -= !content;
    pthread_cond_broadcast(&shelf->loaded);
    unlock_and_tidy(shelf);
    return content;
}

const struct adhoc_content *adhoc_shelf_open(struct adhoc_shelf *shelf, const struct str *tenants,
                                             size_t count, struct str id, struct status *st) {
    const struct adhoc_content *content = NULL;
    for (size_t i = 0; i < count; i++) {
        struct arena arena = {0};
        struct adhoc upload;
        if (adhoc_find(shelf->bucket, tenants[i], id, &arena, &upload, st))
            content = lend(shelf, tenants[i], &upload, NULL, st);
        arena_release(&arena);
        if (content || st->code != STATUS_NOT_FOUND)
            break;
    }
    return content;
}

const struct adhoc_content *adhoc_shelf_open_new(struct adhoc_shelf *shelf, struct str tenant,
                                                 const struct adhoc *upload, struct str bytes,
                                                 struct status *st) {
    return lend(shelf, tenant, upload, &bytes, st);
}
