#include "store/encoding/keys.h"

#include <stdio.h>

static struct key make(const char *folder, const struct hash128 *id, const char *ending) {
    char hex[2 * sizeof *id + 1];
    struct key key;
    str_hex(id->bytes, sizeof *id, hex);
    (void)snprintf(key.text, sizeof key.text, "%.8s%s%.16s", folder, hex, ending);
    return key;
}

struct key key_of_block(const struct hash128 *id) {
    return make(KEY_BLOCKS, id, ".block");
}

struct key key_of_log(const struct hash128 *id) {
    return make(KEY_LOGS, id, "");
}

struct key key_of_log_file(const struct hash128 *id) {
    return make(KEY_LOGS, id, ".log");
}

struct key key_of_log_folder(const struct hash128 *id) {
    return make(KEY_LOGS, id, "/");
}

struct key key_of_log_group(const struct hash128 *id, uint32_t group) {
    char ending[16];
    (void)snprintf(ending, sizeof ending, "/%010u", group);
    return make(KEY_LOGS, id, ending);
}

struct key key_of_log_count(const struct hash128 *id) {
    return make(KEY_COUNTS, id, "");
}

static bool read_id(const char *key, struct hash128 *id, struct str *ending) {
    struct str folder, name;
    if (!str_cut(str_from(key), '/', &folder, &name))
        return false;
    *ending = str_slice(name, 2 * sizeof *id, name.len);
    return str_unhex(str_slice(name, 0, 2 * sizeof *id), id->bytes, sizeof *id);
}

uint32_t key_log_group(const char *key) {
    struct hash128 id;
    struct str ending;
    uint64_t group;
    bool ours = read_id(key, &id, &ending) &&
                str_to_u64(str_slice(ending, 1, ending.len), &group) &&
                strcmp(key, key_of_log_group(&id, (uint32_t)group).text) == 0;
    return ours ? (uint32_t)group : 0;
}

bool key_id(const char *key, struct hash128 *id) {
    struct str ending;
    return read_id(key, id, &ending) &&
           (strcmp(key, key_of_block(id).text) == 0 || strcmp(key, key_of_log_file(id).text) == 0 ||
            strcmp(key, key_of_log_count(id).text) == 0 || key_log_group(key));
}
