/* Walks the tree of a directory bucket, a folder at a time. */
#include <stdio.h>

#include "pkg/base/arena.h"
#include "pkg/base/clock.h"
#include "pkg/base/vec.h"
#include "pkg/bucket/directory.h"

struct walk {
    bool folders;
    bucket_visitor *visit;
    void *arg;
    struct arena arena;
    VEC(const char *) waiting; /* prefixes */
    const char *prefix;
};

static bool visit_entry(void *arg, const char *name, const struct stat *about, struct status *st) {
    struct walk *walk = arg;
    char key[BUCKET_MAX_KEY + 2]; /* one that is cut short here is still too long to be valid */
    (void)snprintf(key, sizeof key, "%s%s", walk->prefix, name);
    if (!bucket_key_is_valid(str_from(key)))
        return true; /* a draft, or not ours, like lost+found */
    bool is_folder = S_ISDIR(about->st_mode);
    if (is_folder) {
        const char *prefix = arena_printf(&walk->arena, st, "%s/", key);
        if (!prefix || !vec_push(&walk->waiting, prefix, st))
            return false;
    }
    if (is_folder ? !walk->folders : !S_ISREG(about->st_mode))
        return true;
    struct bucket_entry entry = {
        .key = key,
        .size = (uint64_t)about->st_size,
        .modified = about->st_mtim.tv_sec * CLOCK_SECOND + about->st_mtim.tv_nsec,
    };
    return walk->visit(walk->arg, &entry, st);
}

bool directory_walk(struct directory *dir, const char *prefix, bool folders, bucket_visitor *visit,
                    void *arg, struct status *st) {
    struct walk walk = {.folders = folders, .visit = visit, .arg = arg};
    bool ok = vec_push(&walk.waiting, prefix, st);
    while (ok && walk.waiting.len) {
        walk.prefix = walk.waiting.at[--walk.waiting.len];
        struct path path = directory_path(dir, walk.prefix);
        ok = disk_each_entry(dir->disk, path.text, visit_entry, &walk, st);
    }
    vec_release(&walk.waiting);
    arena_release(&walk.arena);
    return ok;
}
