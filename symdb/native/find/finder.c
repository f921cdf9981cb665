#include "symdb/native/find/finder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "pkg/base/intern.h"
#include "pkg/sys/file.h"
#include "pkg/sys/pool.h"
#include "symdb/native/indexer.h"

#define FIRST_PAUSE CLOCK_SECOND
#define LONGEST_PAUSE (10 * CLOCK_MINUTE)
#define LONGEST_WAIT (20 * CLOCK_MILLISECOND)

enum { MOST_QUEUED = 1024, LEAST_TO_FORGET = 1 << 16 };

enum entry_kind { ENTRY_LOCAL, ENTRY_REMOTE, ENTRY_TOLD };

struct key {
    struct hash128 digest;
    uint64_t kind;
};

struct entry {
    struct pool_task task; /* first, so that a task is its entry */
    struct finder *finder;
    struct key key;
    struct build_id id;
    char *path; /* of a local file */

    /* Under the finder's lock. */
    struct table_place place;
    bool is_running;
    int64_t awaited_until, retry_at, pause;
};

struct entries {
    VEC_OF(struct entry *);
    struct hashindex index;
};

struct finder {
    struct finder_options options;
    struct pool *pools[2]; /* by kind, so that silent servers do not hold up local files */
    struct cancel closing;

    pthread_mutex_t file_lock;
    int fd; /* -1 until it is needed */
    uint64_t file_size;

    pthread_mutex_t lock;
    pthread_cond_t ended;
    struct entries entries;
    size_t queued[2], forget_at;
    uint64_t progress;
};

struct finder *finder_new(const struct finder_options *options, struct status *st) {
    struct finder *finder = mem_new(struct finder, st);
    if (!finder)
        return NULL;
    *finder = (struct finder){.options = *options,
                              .pools = {pool_new(1, st), pool_new(1, st)},
                              .file_lock = PTHREAD_MUTEX_INITIALIZER,
                              .fd = -1,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .ended = PTHREAD_COND_INITIALIZER,
                              .forget_at = LEAST_TO_FORGET};
    if (finder->pools[0] && finder->pools[1])
        return finder;
    finder_free(finder);
    return NULL;
}

static void free_entry(struct entry *entry) {
    mem_free(entry->path);
    mem_free(entry);
}

void finder_free(struct finder *finder) {
    if (!finder)
        return;
    cancel_raise(&finder->closing);
    pool_free(finder->pools[0]);
    pool_free(finder->pools[1]);
    for (size_t i = 0; i < finder->entries.len; i++)
        free_entry(finder->entries.at[i]);
    vec_release(&finder->entries);
    hashindex_release(&finder->entries.index);
    if (finder->fd >= 0)
        (void)close(finder->fd);
    mem_free(finder);
}

static bool keep_table(struct finder *finder, struct str table, struct table_place *out,
                       struct status *st) {
    pthread_mutex_lock(&finder->file_lock);
    if (finder->fd < 0)
        finder->fd = file_open_temporary(st);
    bool ok = finder->fd >= 0;
    if (ok) {
        (void)lseek(finder->fd, (off_t)finder->file_size, SEEK_SET);
        ok = file_write(finder->fd, table, st);
    }
    if (ok) {
        *out =
            (struct table_place){.size = table.len, .fd = finder->fd, .offset = finder->file_size};
        hash_random(&out->id, sizeof out->id);
        finder->file_size += table.len;
    }
    pthread_mutex_unlock(&finder->file_lock);
    return ok;
}

static int open_local(const char *path, struct status *st) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        status_set(st, STATUS_UNAVAILABLE, "cannot open it: %s", strerror(errno));
    return fd;
}

static int open_supplement(struct finder *finder, const struct build_id *id, struct status *st) {
    const struct finder_options *options = &finder->options;
    struct found_file file;
    if (options->folders && folders_find_id(options->folders, id, &file) == FOLDERS_FOUND)
        return open_local(file.path, st);
    if (options->servers)
        return debuginfod_fetch(options->servers, id, &finder->closing, st);
    status_set(st, STATUS_NOT_FOUND, "there is none");
    return -1;
}

static void tell(const struct entry *entry, const char *trouble) {
    struct build_id_text id = build_id_format(&entry->id);
    entry->finder->options.tell(str_from(entry->path ? entry->path : id.text), trouble);
}

/* Only the child may look into the file, so the first pass tells what else it needs. */
static bool index_fully(const struct entry *entry, int fd, struct indexed *out, struct status *st) {
    struct finder *finder = entry->finder;
    if (!indexer_run(fd, -1, &finder->closing, out, st))
        return false;
    if (build_id_compare(&out->footer.id, &entry->id) != 0)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the file has another build ID");
    if (!out->footer.lacking.len)
        return true;
    int supplement = open_supplement(finder, &out->footer.lacking, st);
    if (supplement < 0 && st->code == STATUS_NOT_FOUND) {
        status_set(st, STATUS_NOT_FOUND,
                   "some inlined calls are left out, as its supplementary file %s is missing",
                   build_id_format(&out->footer.lacking).text);
        tell(entry, st->message);
        return true;
    }
    if (supplement < 0)
        return false;
    indexed_release(out);
    bool ok = indexer_run(fd, supplement, &finder->closing, out, st);
    (void)close(supplement);
    return ok;
}

static bool make_table(const struct entry *entry, struct table_place *out, struct status *st) {
    struct finder *finder = entry->finder;
    if (!cancel_check(&finder->closing, st))
        return false;
    int fd = entry->path
                 ? open_local(entry->path, st)
                 : debuginfod_fetch(finder->options.servers, &entry->id, &finder->closing, st);
    if (fd < 0)
        return false;
    struct indexed indexed = {0};
    bool ok = index_fully(entry, fd, &indexed, st) && keep_table(finder, indexed.table, out, st);
    indexed_release(&indexed);
    (void)close(fd);
    return ok;
}

static void run_entry(struct pool_task *task) {
    struct entry *entry = (struct entry *)task;
    struct finder *finder = entry->finder;
    struct table_place place = {0};
    struct status st = {0};
    bool ok = make_table(entry, &place, &st);
    if (!ok && st.code != STATUS_NOT_FOUND && !finder->closing.raised)
        tell(entry, st.message);
    bool is_bad = !ok && (st.code == STATUS_INVALID_ARGUMENT || st.code == STATUS_OUT_OF_RANGE);

    pthread_mutex_lock(&finder->lock);
    entry->place = place;
    entry->is_running = false;
    entry->awaited_until = 0;
    entry->pause = entry->pause ? 2 * entry->pause : FIRST_PAUSE;
    if (is_bad || entry->pause > LONGEST_PAUSE)
        entry->pause = LONGEST_PAUSE;
    entry->retry_at = is_bad && entry->path ? INT64_MAX : clock_steady() + entry->pause;
    finder->queued[entry->key.kind]--;
    finder->progress++;
    pthread_cond_broadcast(&finder->ended);
    pthread_mutex_unlock(&finder->lock);
}

static uint64_t hash_of(const struct key *key) {
    return hash_bytes(key, sizeof *key);
}

/* Profiles may name any number of files that nobody has. */
static bool forget_failures(struct finder *finder, struct status *st) {
    struct entries *entries = &finder->entries;
    struct hashindex index = {0};
    if (!hashindex_reserve(&index, entries->len, st))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < entries->len; i++) {
        struct entry *entry = entries->at[i];
        if (entry->place.size || entry->is_running) {
            (void)hashindex_add(&index, hash_of(&entry->key), kept, st);
            entries->at[kept++] = entry;
        } else {
            free_entry(entry);
        }
    }
    hashindex_release(&entries->index);
    entries->index = index;
    entries->len = kept;
    finder->forget_at = kept + LEAST_TO_FORGET;
    return true;
}

/* With the lock held. `model` has what a new one needs; its path is copied. */
static struct entry *get_entry(struct finder *finder, const struct entry *model,
                               struct status *st) {
    struct entries *entries = &finder->entries;
    struct hashindex_probe probe = hashindex_probe(&entries->index, hash_of(&model->key));
    for (uint32_t i; hashindex_next(&probe, &i);)
        if (memcmp(&entries->at[i]->key, &model->key, sizeof model->key) == 0)
            return entries->at[i];
    if ((entries->len >= finder->forget_at && !forget_failures(finder, st)) ||
        !vec_reserve(entries, 1, st))
        return NULL;
    struct entry *entry = mem_new(struct entry, st);
    if (!entry)
        return NULL;
    *entry =
        (struct entry){.task.run = run_entry, .finder = finder, .key = model->key, .id = model->id};
    if ((!model->path || (entry->path = mem_strdup(model->path, st))) &&
        hashindex_add(&entries->index, hash_of(&entry->key), entries->len, st))
        return entries->at[entries->len++] = entry;
    free_entry(entry);
    return NULL;
}

/* Only the first try is waited for, so a file that nobody has delays one query. */
static bool ask_for(struct finder *finder, const struct entry *model, struct table_place *out,
                    struct finder_outlook *outlook, struct status *st) {
    int64_t now = clock_steady();
    uint64_t kind = model->key.kind;
    pthread_mutex_lock(&finder->lock);
    struct entry *entry = get_entry(finder, model, st);
    if (entry && !entry->place.size && !entry->is_running && now >= entry->retry_at &&
        finder->queued[kind] < MOST_QUEUED) {
        entry->is_running = true;
        entry->awaited_until = entry->pause ? 0 : now + finder->options.patience;
        finder->queued[kind]++;
        pool_submit(finder->pools[kind], &entry->task);
    }
    if (entry) {
        *out = entry->place;
        outlook->is_pending |= !entry->pause;
        outlook->is_coming |= now < entry->awaited_until;
    }
    pthread_mutex_unlock(&finder->lock);
    return entry;
}

bool finder_local(struct finder *finder, const struct found_file *file, struct table_place *out,
                  struct finder_outlook *outlook, struct status *st) {
    struct entry model = {
        .key = {file->stamp, ENTRY_LOCAL}, .id = file->id, .path = (char *)file->path};
    return ask_for(finder, &model, out, outlook, st);
}

bool finder_remote(struct finder *finder, const struct build_id *id, struct table_place *out,
                   struct finder_outlook *outlook, struct status *st) {
    struct entry model = {.key = {hash_digest(str_bytes(id, sizeof *id)), ENTRY_REMOTE}, .id = *id};
    return ask_for(finder, &model, out, outlook, st);
}

bool finder_tell_once(struct finder *finder, struct str subject, const char *trouble,
                      struct status *st) {
    pthread_mutex_lock(&finder->lock);
    struct entry *entry =
        get_entry(finder, &(struct entry){.key = {hash_digest(subject), ENTRY_TOLD}}, st);
    bool is_new = entry && !entry->pause;
    if (is_new)
        entry->pause = LONGEST_PAUSE;
    pthread_mutex_unlock(&finder->lock);
    if (is_new)
        finder->options.tell(subject, trouble);
    return entry;
}

uint64_t finder_progress(struct finder *finder) {
    pthread_mutex_lock(&finder->lock);
    uint64_t progress = finder->progress;
    pthread_mutex_unlock(&finder->lock);
    return progress;
}

void finder_wait(struct finder *finder, uint64_t progress, int64_t until) {
    int64_t soon = clock_steady() + LONGEST_WAIT;
    pool_wait_begin();
    pthread_mutex_lock(&finder->lock);
    if (finder->progress == progress)
        (void)clock_wait_until(&finder->ended, &finder->lock, until < soon ? until : soon);
    pthread_mutex_unlock(&finder->lock);
    pool_wait_end();
}
