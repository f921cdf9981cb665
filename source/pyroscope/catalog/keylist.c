/*   segments/SHARD/anonymous/ULID/block.bin
 *   blocks/SHARD/TENANT/ULID/block.bin
 *   TENANT/phlaredb/ULID/FILE, and in an ingester's own folder TENANT/local/ULID/FILE
 *   TENANT/phlaredb/markers/ULID-deletion-mark.json, or tenant-deletion-mark.json */
#include "source/pyroscope/catalog/keylist.h"

#include "pkg/base/cancel.h"

#define V2_FILE "block.bin"
#define MARK_FILE "deletion-mark.json"
#define SYMBOLS(file) (PART_SYMBOLS + SYMBOLS_##file)

/* A segment is named when its upload begins, so a slower one can appear after a later one. */
enum { LATE_MILLISECONDS = 60000 };

static const struct v1_file {
    const char *name;
    enum part part;
} v1_files[] = {
    {"meta.json", PART_META},
    {"index.tsdb", PART_INDEX},
    {"profiles.parquet", PART_TABLE},
    {"symbols.symdb", SYMBOLS(SECTION)},
    {"symbols/index.symdb", SYMBOLS(DIRECTORY)},
    {"symbols/stacktraces.symdb", SYMBOLS(STACKS)},
    {"symbols/locations.parquet", SYMBOLS(LOCATIONS)},
    {"symbols/mappings.parquet", SYMBOLS(MAPPINGS)},
    {"symbols/functions.parquet", SYMBOLS(FUNCTIONS)},
    {"symbols/strings.parquet", SYMBOLS(STRINGS)},
    {"locations.parquet", SYMBOLS(LOCATIONS)},
    {"mappings.parquet", SYMBOLS(MAPPINGS)},
    {"functions.parquet", SYMBOLS(FUNCTIONS)},
    {"strings.parquet", SYMBOLS(STRINGS)},
};

/* A key's first folders, and what follows each of them. */
struct path {
    struct str key, folders[4], below[4];
};

static struct path path_of(struct str key) {
    struct path path = {.key = key};
    for (size_t i = 0; i < COUNT_OF(path.folders); key = path.below[i++])
        (void)str_cut(key, '/', &path.folders[i], &path.below[i]);
    return path;
}

static struct str path_through(const struct path *path, size_t folder) {
    const struct str *last = &path->folders[folder];
    return str_slice(path->key, 0, (size_t)(last->ptr - path->key.ptr) + last->len);
}

static bool is_ulid(struct str text) {
    int64_t time;
    return ulid_time(text, &time);
}

static bool is_v2(const struct path *path) {
    uint64_t shard;
    return (str_is(path->folders[0], "segments") || str_is(path->folders[0], "blocks")) &&
           str_to_u64(path->folders[1], &shard) && is_ulid(path->folders[3]) &&
           str_is(path->below[3], V2_FILE);
}

static bool is_v1(const struct path *path) {
    return (str_is(path->folders[1], "phlaredb") || str_is(path->folders[1], "local")) &&
           (is_ulid(path->folders[2]) || str_is(path->folders[2], "markers"));
}

static struct object_entry *find_entry(struct keylist *list, struct str name, struct str tenant,
                                       struct status *st) {
    uint32_t id;
    if (!vec_reserve(&list->entries, 1, st) || !strtab_intern(&list->names, name, &id, st))
        return NULL;
    if (id == list->entries.len) {
        struct str kept = list->names.at[id];
        size_t at = tenant.len ? (size_t)(tenant.ptr - name.ptr) : 0;
        list->entries.at[list->entries.len++] =
            (struct object_entry){kept, .tenant = str_slice(kept, at, at + tenant.len)};
    }
    return &list->entries.at[id];
}

static bool note_segment(struct keylist *list, const struct path *path, struct status *st) {
    uint32_t shard;
    int64_t time;
    (void)ulid_time(path->folders[3], &time);
    if (!vec_resize(&list->newest, list->shards.len + 1, st) ||
        !strtab_intern(&list->shards, path_through(path, 1), &shard, st))
        return false;
    list->newest.at[shard] = time > list->newest.at[shard] ? time : list->newest.at[shard];
    return true;
}

static bool add_v2(struct keylist *list, const struct path *path, uint64_t size,
                   struct status *st) {
    bool is_segment = str_is(path->folders[0], "segments");
    struct object_entry *entry =
        find_entry(list, path_through(path, 3), is_segment ? STR("") : path->folders[2], st);
    if (!entry)
        return false;
    entry->files[0] = V2_FILE;
    entry->sizes[0] = size;
    return !is_segment || note_segment(list, path, st);
}

static bool add_mark(struct keylist *list, const struct path *path, struct str block,
                     struct status *st) {
    struct buf name = {0};
    uint32_t id;
    buf_str(&name, path_through(path, 1));
    if (!str_is(block, "tenant"))
        buf_printf(&name, "/%.*s", STR_ARG(block));
    bool ok = buf_ok(&name, st) && strtab_intern(&list->marks, buf_view(&name), &id, st);
    buf_release(&name);
    return ok;
}

static bool add_v1(struct keylist *list, const struct path *path, uint64_t size,
                   struct status *st) {
    struct str file = path->below[2], block, rest;
    if (!is_ulid(path->folders[2]))
        return !str_cut(file, '-', &block, &rest) || !str_is(rest, MARK_FILE) ||
               add_mark(list, path, block, st);
    if (str_is(file, MARK_FILE))
        return add_mark(list, path, path->folders[2], st);
    for (const struct v1_file *kind = v1_files; kind < v1_files + COUNT_OF(v1_files); kind++) {
        if (!str_is(file, kind->name))
            continue;
        struct object_entry *entry = find_entry(list, path_through(path, 2), path->folders[0], st);
        if (!entry)
            return false;
        entry->is_v1 = true;
        entry->files[kind->part] = kind->name;
        entry->sizes[kind->part] = size;
    }
    return true;
}

static bool look_deeper(struct keylist *list, struct str key, struct status *st) {
    struct str folder;
    list->has_strays |=
        str_has_suffix(key, STR(V2_FILE)) || str_has_suffix(key, STR("profiles.parquet"));
    for (struct str rest = key; !list->elsewhere.len && str_cut(rest, '/', &folder, &rest);) {
        struct path path = path_of(rest);
        if (is_v2(&path) || is_v1(&path))
            buf_str(&list->elsewhere, str_slice(key, 0, key.len - rest.len - 1));
    }
    return buf_ok(&list->elsewhere, st);
}

bool keylist_add(struct keylist *list, const char *key, uint64_t size, struct status *st) {
    struct path path = path_of(str_from(key));
    if (is_v2(&path))
        return add_v2(list, &path, size, st);
    return is_v1(&path) ? add_v1(list, &path, size, st) : look_deeper(list, path.key, st);
}

static bool add_key(void *list, const struct bucket_entry *found, struct status *st) {
    return cancel_step(0, st) && keylist_add(list, found->key, found->size, st);
}

bool keylist_read(struct keylist *list, struct bucket *bucket, struct status *st) {
    *list = (struct keylist){0};
    return bucket_list(bucket, "", add_key, list, st);
}

struct shard_lister {
    struct keylist *list;
    struct bucket *bucket;
    struct strtab folders;
    pthread_mutex_t lock; /* of the list */
};

static bool add_folder(void *arg, const char *folder, struct status *st) {
    uint32_t id;
    return strtab_intern(&((struct shard_lister *)arg)->folders, str_from(folder), &id, st);
}

static bool add_key_in_turn(void *arg, const struct bucket_entry *found, struct status *st) {
    struct shard_lister *l = arg;
    pthread_mutex_lock(&l->lock);
    bool ok = add_key(l->list, found, st);
    pthread_mutex_unlock(&l->lock);
    return ok;
}

/* The time from which a shard is listed again. It is capped by our own clock, or one writer whose
 * clock is ahead would hide the others' segments. */
static int64_t seen_until(struct shard_lister *l, struct str folder) {
    int64_t newest = 0, now = clock_unix() / CLOCK_MILLISECOND;
    uint32_t shard;
    pthread_mutex_lock(&l->lock);
    if (strtab_find(&l->list->shards, str_slice(folder, 0, folder.len - 1), &shard))
        newest = l->list->newest.at[shard];
    pthread_mutex_unlock(&l->lock);
    newest = (newest < now ? newest : now) - LATE_MILLISECONDS;
    return newest > 0 ? newest : 0;
}

static bool list_shard(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct shard_lister *l = arg;
    const char *folder = l->folders.at[i].ptr;
    char time[ULID_TIME_SIZE];
    ulid_spell_time(seen_until(l, l->folders.at[i]), time);
    struct buf after = {0};
    buf_printf(&after, "%sanonymous/%.*s", folder, ULID_TIME_SIZE, time);
    const char *text = buf_terminated(&after);
    bool ok =
        buf_ok(&after, st) && bucket_list_after(l->bucket, folder, text, add_key_in_turn, l, st);
    buf_release(&after);
    return ok;
}

bool keylist_add_segments(struct keylist *list, struct bucket *bucket, struct pool *pool,
                          struct status *st) {
    struct shard_lister l = {list, bucket, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = bucket_list_folders(bucket, "segments/", add_folder, &l, st) &&
              pool_for(pool, l.folders.len, list_shard, &l, st);
    strtab_release(&l.folders);
    return ok;
}

bool keylist_marks(const struct keylist *list, const struct object_entry *entry) {
    uint32_t id;
    struct str tenant = str_slice(entry->name, 0, entry->name.len - ULID_SIZE - 1);
    return entry->is_v1 &&
           (strtab_find(&list->marks, entry->name, &id) || strtab_find(&list->marks, tenant, &id));
}

void keylist_release(struct keylist *list) {
    strtab_release(&list->names);
    vec_release(&list->entries);
    strtab_release(&list->marks);
    buf_release(&list->elsewhere);
    strtab_release(&list->shards);
    vec_release(&list->newest);
}
