#include "source/pyroscope/read/names.h"

/* A block of v1 has the symbols of all its services in one set of files. */
enum { DIRECTORY_GUESS = 64 << 10, LARGEST_WANTED_FILE = 4 << 20 };

struct files {
    struct region at[SYMBOLS_FILES];
};

static struct files files_of(const struct dataset *dataset) {
    struct files files;
    for (unsigned i = 0; i < SYMBOLS_FILES; i++)
        files.at[i] = dataset_region(dataset, PART_SYMBOLS + i);
    return files;
}

static void free_directory(void *directory) {
    symbols_release(directory);
    mem_free(directory);
}

static bool load_directory(void *dataset, struct cache_value *out, struct status *st) {
    struct symbols *directory = mem_new(struct symbols, st);
    struct files files = files_of(dataset);
    enum symbols_file culprit;
    if (!directory)
        return false;
    if (!symbols_read_directory(files.at, directory, &culprit, st)) {
        free_directory(directory);
        return dataset_blame(dataset, PART_SYMBOLS + culprit, st);
    }
    *out = (struct cache_value){directory, sizeof *directory + symbols_size(directory),
                                free_directory, false};
    return true;
}

static const struct symbols *get_directory(const struct dataset *dataset, struct cache_pin **pin,
                                           struct status *st) {
    struct cache_key key = kept_key(dataset, KEPT_DIRECTORY, 0);
    return cache_get(dataset_cache(dataset), &key, load_directory, (void *)dataset, pin, st);
}

const struct symbols_partition *portion_partition(const struct portion *portion,
                                                  struct cache_pin **pin, struct status *st) {
    static const struct symbols_partition empty = {.stack_count = 1};
    const struct symbols *directory = get_directory(portion->dataset, pin, st);
    if (!directory)
        return NULL;
    const struct symbols_partition *partition = symbols_find(directory, portion->partition);
    return partition ? partition : &empty;
}

static struct symdb *read_symbols(const struct portion *portion, struct status *st) {
    struct cache_pin *pin;
    const struct symbols *directory = get_directory(portion->dataset, &pin, st);
    if (!directory)
        return NULL;
    const struct symbols_partition *partition = symbols_find(directory, portion->partition);
    struct files files = files_of(portion->dataset);
    enum symbols_file culprit = SYMBOLS_SECTION;
    struct symdb *db =
        partition ? symbols_read(files.at, directory, partition, &culprit, st) : symdb_new(st);
    if (!db)
        (void)dataset_blame(portion->dataset, PART_SYMBOLS + culprit, st);
    cache_unpin(pin);
    return db;
}

static void free_symbols(void *db) {
    symdb_free(db);
}

static bool load_symbols(void *portion, struct cache_value *out, struct status *st) {
    struct symdb *db = read_symbols(portion, st);
    if (db)
        *out = (struct cache_value){db, symdb_size(db), free_symbols, false};
    return db != NULL;
}

bool portion_symbols(const struct slice *slice, struct symdb_ref *out, struct status *st) {
    const struct portion *portion = portion_of(slice);
    struct cache_key key = kept_key(portion->dataset, KEPT_SYMBOLS, portion->partition);
    if (out->is_used_once && !cache_has(slice->cache, &key)) {
        struct symdb *db = read_symbols(portion, st);
        if (db)
            *out = symdb_ref_owned(db);
        return db != NULL;
    }
    struct cache_pin *pin;
    const struct symdb *db = cache_get(slice->cache, &key, load_symbols, (void *)portion, &pin, st);
    if (db)
        *out = symdb_ref_pinned(db, pin);
    return db != NULL;
}

bool portion_want_directory(const struct portion *portion, struct wants *wants, struct status *st) {
    struct files files = files_of(portion->dataset);
    return is_kept(portion->dataset, KEPT_DIRECTORY, 0) ||
           (wants_add_tail(wants, &files.at[SYMBOLS_SECTION], DIRECTORY_GUESS, st) &&
            wants_add_tail(wants, &files.at[SYMBOLS_DIRECTORY], LARGEST_WANTED_FILE, st));
}

bool portion_want_symbols(const struct portion *portion, struct wants *wants, struct status *st) {
    const struct object *object = portion->dataset->object;
    uint64_t most = object->is_v1 ? LARGEST_WANTED_FILE : origin_window(object->blobs[0].origin);
    struct files files = files_of(portion->dataset);
    if (is_kept(portion->dataset, KEPT_SYMBOLS, portion->partition))
        return true;
    for (const struct region *file = files.at; file < files.at + SYMBOLS_FILES; file++)
        if (!wants_add_tail(wants, file, file->range.size <= most ? most : DIRECTORY_GUESS, st))
            return false;
    return true;
}
