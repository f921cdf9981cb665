#include "symdb/native/find/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pkg/base/cancel.h"
#include "pkg/base/intern.h"
#include "pkg/format/common/text.h"
#include "pkg/model/address.h"
#include "pkg/sys/log.h"
#include "pkg/sys/thread.h"
#include "symdb/native/elf/file.h"

enum { REST_PER_WORK = 50 };

struct file {
    struct build_id id; /* without one, the length is 0 and the bytes stand for folder and name */
    struct hash128 stamp;
    const char *path;
    struct str name;
    uint64_t origins;
    bool is_elf, is_linked, has_code;
};

struct files {
    VEC_OF(struct file);
};

struct listing {
    struct strtab stamps; /* of every regular file */
    struct files all;     /* in that order */
    struct files by_id, by_name;
    struct arena arena;
};

struct folders {
    VEC(char *) paths; /* ends with NULL */
    struct cancel closing;
    pthread_t watcher;
    bool watches;

    pthread_mutex_t lock; /* over the listing, which only one thread replaces */
    pthread_cond_t closed;
    struct listing listing;
};

static void listing_release(struct listing *listing) {
    strtab_release(&listing->stamps);
    vec_release(&listing->all);
    vec_release(&listing->by_id);
    vec_release(&listing->by_name);
    arena_release(&listing->arena);
}

static struct str without_ending(struct str path) {
    static const char *const endings[] = {".debug", ".dbg"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (str_has_suffix(path, str_from(endings[i])))
            return str_slice(path, 0, path.len - strlen(endings[i]));
    return path;
}

/* A file that is cut short or cannot be opened counts as none. */
static void identify(const char *path, struct file *out) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char magic[SELFMAG];
    struct elf_file elf = {0};
    out->is_elf = fd >= 0 && read(fd, magic, sizeof magic) == SELFMAG &&
                  memcmp(magic, ELFMAG, SELFMAG) == 0 &&
                  elf_file_open(&elf, fd, ELF_C_READ, &(struct status){0});
    out->is_linked = elf_file_is_linked(&elf);
    out->has_code = elf_file_has_code(&elf);
    out->origins = elf_file_origins(&elf);
    out->id = elf.id;
    if (!out->id.len) {
        struct hash128 family = hash_digest(without_ending(str_from(path)));
        memcpy(out->id.bytes, &family, sizeof family);
    }
    elf_file_close(&elf);
    if (fd >= 0)
        (void)close(fd);
}

static struct hash128 stamp_of(const char *path, const struct stat *about) {
    const uint64_t facts[] = {hash_checksum(str_from(path)), about->st_ino,
                              (uint64_t)about->st_size, (uint64_t)about->st_ctim.tv_sec,
                              (uint64_t)about->st_ctim.tv_nsec};
    return hash_digest(str_bytes(facts, sizeof facts));
}

static bool add_file(struct listing *out, const struct listing *before, const char *path,
                     const struct stat *about, struct status *st) {
    struct file file = {.stamp = stamp_of(path, about)};
    struct str stamp = str_bytes(&file.stamp, sizeof file.stamp);
    uint32_t number;
    if (strtab_find(&out->stamps, stamp, &number))
        return true;
    if (strtab_find(&before->stamps, stamp, &number))
        file = before->all.at[number];
    else
        identify(path, &file);
    if (!strtab_intern(&out->stamps, stamp, &number, st) || !vec_push(&out->all, file, st))
        return false;
    if (!file.is_elf)
        return true;
    if (!(file.path = arena_text(&out->arena, str_from(path), st)))
        return false;
    file.name = without_ending(str_from(basename(file.path)));
    return vec_push(&out->by_id, file, st) &&
           (!file.is_linked || vec_push(&out->by_name, file, st));
}

static unsigned worth_of(const struct file *file) {
    return (file->origins & TABLE_FROM_DWARF ? 4U : 0U) |
           (file->origins & TABLE_FROM_GO ? 2U : 0U) | (file->origins ? 1U : 0U);
}

static int compare_by_id(const void *left, const void *right) {
    const struct file *a = left, *b = right;
    int order = build_id_compare(a, b);
    if (!order)
        order = COMPARE(worth_of(b), worth_of(a));
    return order ? order : strcmp(a->path, b->path);
}

static int compare_names(const void *a, const void *b) {
    return str_compare(((const struct file *)a)->name, ((const struct file *)b)->name);
}

/* Links to files are followed, and those to folders are not, as they may form a circle. */
static bool list_files(const struct folders *folders, struct listing *out, struct status *st) {
    FTS *walk = fts_open(folders->paths.at, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return status_fail(st, STATUS_UNAVAILABLE, "cannot list --symbols: %s", strerror(errno));
    bool ok = true;
    for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
        struct stat about;
        ok = cancel_check(&folders->closing, st);
        if (ok && (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
            stat(entry->fts_path, &about) == 0 && S_ISREG(about.st_mode))
            ok = add_file(out, &folders->listing, entry->fts_path, &about, st);
    }
    (void)fts_close(walk);
    vec_sort(out->by_id.at, out->by_id.len, sizeof *out->by_id.at, compare_by_id);
    vec_sort(out->by_name.at, out->by_name.len, sizeof *out->by_name.at, compare_names);
    return ok;
}

static bool look_again(struct folders *folders, struct status *st) {
    struct listing listing = {0};
    bool ok = list_files(folders, &listing, st);
    if (ok) {
        pthread_mutex_lock(&folders->lock);
        struct listing old = folders->listing;
        folders->listing = listing;
        listing = old;
        pthread_mutex_unlock(&folders->lock);
    }
    listing_release(&listing);
    return ok;
}

static bool rest(struct folders *folders, int64_t duration) {
    int64_t until = clock_steady() + duration;
    pthread_mutex_lock(&folders->lock);
    while (!folders->closing.raised && clock_wait_until(&folders->closed, &folders->lock, until))
        continue;
    pthread_mutex_unlock(&folders->lock);
    return !folders->closing.raised;
}

static void *watch(void *arg) {
    static struct log_limit limit;
    struct folders *folders = arg;
    for (int64_t took = 0; rest(folders, CLOCK_SECOND / 2 + took * REST_PER_WORK);) {
        struct status st;
        int64_t began = clock_steady();
        if (!look_again(folders, &st) && st.code != STATUS_CANCELLED && log_allowed(&limit))
            log_warn("cannot look at --symbols", LOG_TEXT("error", st.message));
        took = clock_steady() - began;
    }
    return NULL;
}

static bool take_paths(struct folders *folders, const char *const *paths, size_t count,
                       struct status *st) {
    for (size_t i = 0; i < count; i++) {
        if (access(paths[i], R_OK))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "--symbols: cannot read %.200s: %s",
                               paths[i], strerror(errno));
        if (!vec_push(&folders->paths, (char *)paths[i], st))
            return false;
    }
    return vec_push(&folders->paths, NULL, st);
}

struct folders *folders_open(const char *const *paths, size_t count, bool watches,
                             struct status *st) {
    struct folders *folders = mem_new(struct folders, st);
    if (!folders)
        return NULL;
    *folders =
        (struct folders){.lock = PTHREAD_MUTEX_INITIALIZER, .closed = PTHREAD_COND_INITIALIZER};
    if (take_paths(folders, paths, count, st) && look_again(folders, st) &&
        (!watches || thread_start(&folders->watcher, "symbols", watch, folders, st))) {
        folders->watches = watches;
        return folders;
    }
    folders_close(folders);
    return NULL;
}

void folders_close(struct folders *folders) {
    if (!folders)
        return;
    pthread_mutex_lock(&folders->lock);
    cancel_raise(&folders->closing);
    pthread_cond_broadcast(&folders->closed);
    pthread_mutex_unlock(&folders->lock);
    if (folders->watches)
        pthread_join(folders->watcher, NULL);
    listing_release(&folders->listing);
    vec_release(&folders->paths);
    mem_free(folders);
}

static enum folders_match take_best(const struct files *by_id, const struct build_id *id,
                                    bool needs_code, struct found_file *out) {
    size_t i = vec_seek(by_id->at, by_id->len, sizeof *by_id->at, id, build_id_compare);
    for (;; i++) {
        if (i == by_id->len || build_id_compare(&by_id->at[i], id) != 0)
            return needs_code ? FOLDERS_NO_PROGRAM : FOLDERS_NONE;
        if (!needs_code || by_id->at[i].has_code)
            break;
    }
    const struct file *file = &by_id->at[i];
    out->key = file->id;
    out->id = file->id.len ? file->id : (struct build_id){0};
    out->stamp = file->stamp;
    out->has_lines = table_has_lines(file->origins);
    (void)snprintf(out->path, sizeof out->path, "%s", file->path);
    return FOLDERS_FOUND;
}

enum folders_match folders_find_id(struct folders *folders, const struct build_id *id,
                                   struct found_file *out) {
    pthread_mutex_lock(&folders->lock);
    enum folders_match match = take_best(&folders->listing.by_id, id, false, out);
    pthread_mutex_unlock(&folders->lock);
    return match;
}

struct str folders_name_of(struct str path) {
    return address_base_name(text_without_deleted(path));
}

static enum folders_match find_name(const struct listing *listing, struct str name,
                                    struct found_file *out) {
    const struct files *files = &listing->by_name;
    size_t first = vec_seek(files->at, files->len, sizeof *files->at, &(struct file){.name = name},
                            compare_names);
    size_t end = first;
    for (; end < files->len && str_equal(files->at[end].name, name); end++)
        if (build_id_compare(&files->at[end], &files->at[first]) != 0)
            return FOLDERS_AMBIGUOUS;
    return end == first ? FOLDERS_NONE
                        : take_best(&listing->by_id, &files->at[first].id, true, out);
}

enum folders_match folders_find_name(struct folders *folders, struct str name,
                                     struct found_file *out) {
    pthread_mutex_lock(&folders->lock);
    enum folders_match match = find_name(&folders->listing, without_ending(name), out);
    pthread_mutex_unlock(&folders->lock);
    return match;
}

const char *folders_explain(enum folders_match match) {
    return match == FOLDERS_AMBIGUOUS
               ? "the profile has no build ID for it, and --symbols has several builds of that name"
               : "the profile has no build ID for it, and a debug file alone cannot show that it "
                 "is "
                 "the build that was profiled; give the program itself to --symbols too, stripped "
                 "or not";
}

int folders_open_file(const struct found_file *file, struct status *st) {
    struct stat about;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        status_set(st, STATUS_UNAVAILABLE, "cannot open it: %s", strerror(errno));
        return -1;
    }
    struct hash128 stamp = fstat(fd, &about) ? (struct hash128){0} : stamp_of(file->path, &about);
    if (hash128_equal(&stamp, &file->stamp))
        return fd;
    (void)close(fd);
    status_set(st, STATUS_UNAVAILABLE, "it has changed since it was found");
    return -1;
}
