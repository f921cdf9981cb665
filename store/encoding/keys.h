/* The names of the objects in a bucket. */
#ifndef STORE_ENCODING_KEYS_H
#define STORE_ENCODING_KEYS_H
#include "pkg/base/hash.h"

#define KEY_MANIFEST "manifest"
#define KEY_CHECKPOINT "checkpoint" /* an earlier manifest, for rebuilding a lost one */
#define KEY_BLOCKS "blocks/"
#define KEY_LOGS "logs/"
#define KEY_COUNTS "counts/"
#define KEY_PROBE "probe"     /* written and deleted, to learn whether writing works again */
#define KEY_RESERVE "reserve" /* room that retention takes back when a directory's disk is full */

struct key {
    char text[72];
};

struct key key_of_block(const struct hash128 *id);    /* blocks/ID.block */
struct key key_of_log(const struct hash128 *id);      /* logs/ID, with which the next three start */
struct key key_of_log_file(const struct hash128 *id); /* logs/ID.log, in a directory */
struct key key_of_log_folder(const struct hash128 *id); /* logs/ID/, in a shared bucket */
struct key key_of_log_group(const struct hash128 *id, uint32_t group); /* logs/ID/GROUP */
struct key key_of_log_count(const struct hash128 *id);                 /* counts/ID */

/* The ID of any of them; false for a key that is not ours. */
bool key_id(const char *key, struct hash128 *id);

uint32_t key_log_group(const char *key); /* its GROUP; 0 for any other key */
#endif
