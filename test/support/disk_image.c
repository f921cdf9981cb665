#include "test/support/disk_image.h"

#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "test/support/testing.h"

struct change {
    struct change *next;
    bool truncates; /* to `offset` */
    size_t offset, len;
    char bytes[];
};

struct disk_node {
    struct disk_node *next;
    bool is_folder;
    char *synced;
    size_t size;
    struct change *unsynced, **last;
};

struct name {
    struct name *next; /* a folder comes before what is in it */
    struct disk_node *folder;
    /* What it named when its folder was last synced, then each thing since. NULL is nothing. */
    struct disk_node **history;
    size_t count;
    char path[];
};

struct disk_image {
    char root[256];
    struct disk_node top, *nodes;
    struct name *names;
};

static void *resize(void *old, size_t size) {
    void *p = realloc(old, size + 1);
    assert(p);
    return p;
}

struct disk_image *disk_image_new(void) {
    struct disk_image *image = resize(NULL, sizeof *image);
    *image = (struct disk_image){.top.is_folder = true};
    const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir;
    (void)snprintf(image->root, sizeof image->root, "%s/fornax-disk-XXXXXX", parent);
    assert_non_null(mkdtemp(image->root));
    return image;
}

static int remove_below(const char *path, const struct stat *about, int kind, struct FTW *at) {
    (void)about, (void)kind;
    return at->level ? remove(path) : 0;
}

static void clear_root(const struct disk_image *image) {
    assert_int_equal(nftw(image->root, remove_below, 16, FTW_DEPTH | FTW_PHYS), 0);
}

const char *disk_image_root(const struct disk_image *image) {
    return image->root;
}

static struct name **find_name(struct disk_image *image, struct str path) {
    struct name **link = &image->names;
    while (*link && !str_is(path, (*link)->path))
        link = &(*link)->next;
    return link;
}

static struct disk_node *find_node(struct disk_image *image, struct str path) {
    if (str_is(path, image->root))
        return &image->top;
    const struct name *name = *find_name(image, path);
    return name ? name->history[name->count - 1] : NULL;
}

struct disk_node *disk_image_find(struct disk_image *image, const char *path) {
    return find_node(image, str_from(path));
}

static void remember(struct name *name, struct disk_node *node) {
    name->history = resize(name->history, (name->count + 1) * sizeof *name->history);
    name->history[name->count++] = node;
}

void disk_image_link(struct disk_image *image, const char *path, struct disk_node *node) {
    struct str text = str_from(path);
    struct name **link = find_name(image, text);
    if (!*link) {
        *link = resize(NULL, sizeof **link + text.len);
        **link = (struct name){
            .folder = find_node(image, str_slice(text, 0, str_find_last(text, STR("/"))))};
        memcpy((*link)->path, path, text.len + 1);
        remember(*link, NULL);
    }
    remember(*link, node);
}

struct disk_node *disk_image_create(struct disk_image *image, const char *path, bool is_folder) {
    struct disk_node *node = resize(NULL, sizeof *node);
    *node = (struct disk_node){.next = image->nodes, .is_folder = is_folder};
    node->last = &node->unsynced;
    image->nodes = node;
    disk_image_link(image, path, node);
    return node;
}

static void add_change(struct disk_node *node, bool truncates, size_t offset, struct str bytes) {
    if (!node)
        return;
    struct change *change = resize(NULL, sizeof *change + bytes.len);
    *change = (struct change){.truncates = truncates, .offset = offset, .len = bytes.len};
    memcpy(change->bytes, bytes.ptr, bytes.len);
    *node->last = change;
    node->last = &change->next;
}

void disk_image_write(struct disk_node *node, size_t offset, struct str bytes) {
    add_change(node, false, offset, bytes);
}

void disk_image_truncate(struct disk_node *node, size_t size) {
    add_change(node, true, size, STR(""));
}

static void set_size(struct disk_node *node, size_t size) {
    node->synced = resize(node->synced, size);
    if (size > node->size)
        memset(node->synced + node->size, 0, size - node->size);
    node->size = size;
}

/* The file grows to hold `reach` bytes of the change, and gets those from `from` up to `to`. */
static void apply(struct disk_node *node, const struct change *change, size_t from, size_t to,
                  size_t reach) {
    if (change->truncates || change->offset + reach > node->size)
        set_size(node, change->offset + reach);
    if (from < to)
        memcpy(node->synced + change->offset + from, change->bytes + from, to - from);
}

static void apply_torn(struct disk_node *node, const struct change *change, uint64_t *seed) {
    size_t len = change->len, cut = hash_next(seed) % (len + 1);
    switch (random_below(seed, 5)) {
    case 0:
        return apply(node, change, 0, len, len);
    case 1: /* the file ends early */
        return apply(node, change, 0, cut, cut);
    case 2: /* its size was written, but not its last pages */
        return apply(node, change, 0, cut, len);
    case 3: /* later pages were written before earlier ones */
        return apply(node, change, cut, len, len);
    default:
        return;
    }
}

enum fate { FATE_DROP, FATE_KEEP, FATE_TEAR, FATES };

static void resolve_changes(struct disk_node *node, enum fate fate, uint64_t *seed) {
    while (node->unsynced) {
        struct change *change = node->unsynced;
        if (fate == FATE_KEEP)
            apply(node, change, 0, change->len, change->len);
        else if (fate == FATE_TEAR)
            apply_torn(node, change, seed);
        node->unsynced = change->next;
        free(change);
    }
    node->last = &node->unsynced;
}

static void resolve_name(struct name *name, size_t choice) {
    name->history[0] = name->history[choice];
    name->count = 1;
}

void disk_image_sync(struct disk_image *image, struct disk_node *node) {
    if (!node)
        return;
    resolve_changes(node, FATE_KEEP, NULL);
    for (struct name *name = image->names; node->is_folder && name; name = name->next)
        if (name->folder == node)
            resolve_name(name, name->count - 1);
}

static void restore(const char *path, const struct disk_node *node) {
    if (node->is_folder) {
        assert_int_equal(mkdir(path, 0777), 0);
        return;
    }
    FILE *file = fopen(path, "wbe");
    assert_non_null(file);
    assert_true(!node->size || fwrite(node->synced, node->size, 1, file) == 1);
    assert_int_equal(fclose(file), 0);
}

static void drop_name(struct name **link) {
    struct name *name = *link;
    *link = name->next;
    free(name->history);
    free(name);
}

void disk_image_lose_power(struct disk_image *image, uint64_t *seed) {
    enum fate fate = random_below(seed, 2) ? FATE_TEAR : random_below(seed, FATES);
    for (struct disk_node *node = image->nodes; node; node = node->next)
        resolve_changes(node, fate, seed);
    clear_root(image);
    for (struct name **link = &image->names; *link;) {
        struct name *name = *link;
        size_t choices[FATES] = {0, name->count - 1, hash_next(seed) % name->count};
        resolve_name(name, choices[fate]);
        struct str path = str_from(name->path);
        if (name->history[0] &&
            find_node(image, str_slice(path, 0, str_find_last(path, STR("/"))))) {
            restore(name->path, name->history[0]);
            link = &name->next;
        } else {
            drop_name(link);
        }
    }
}

void disk_image_free(struct disk_image *image) {
    clear_root(image);
    assert_int_equal(rmdir(image->root), 0);
    while (image->names)
        drop_name(&image->names);
    while (image->nodes) {
        struct disk_node *node = image->nodes;
        image->nodes = node->next;
        resolve_changes(node, FATE_DROP, NULL);
        free(node->synced);
        free(node);
    }
    free(image);
}
