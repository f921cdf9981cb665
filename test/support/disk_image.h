/* A record of what a tree of files is sure to hold after a power cut, and of what it may hold. It
 * promises no more than POSIX does: a sync of a file covers only its content, and a sync of a
 * folder only its own entries. One thread at a time. Nothing is on the counted heap. */
#ifndef TEST_SUPPORT_DISK_IMAGE_H
#define TEST_SUPPORT_DISK_IMAGE_H
#include "pkg/base/str.h"

struct disk_image;
struct disk_node; /* a file or a folder, owned by the image */

struct disk_image *disk_image_new(void);        /* of a new, empty temporary directory */
void disk_image_free(struct disk_image *image); /* deletes that directory */
const char *disk_image_root(const struct disk_image *image);

struct disk_node *disk_image_find(struct disk_image *image, const char *path); /* or NULL */
struct disk_node *disk_image_create(struct disk_image *image, const char *path, bool is_folder);
/* `path` now names `node`, or for NULL nothing. */
void disk_image_link(struct disk_image *image, const char *path, struct disk_node *node);

/* These accept NULL. */
void disk_image_write(struct disk_node *node, size_t offset, struct str bytes);
void disk_image_truncate(struct disk_node *node, size_t size);
void disk_image_sync(struct disk_image *image, struct disk_node *node);

/* Chooses what survives, and rewrites the directory to hold just that. */
void disk_image_lose_power(struct disk_image *image, uint64_t *seed);
#endif
