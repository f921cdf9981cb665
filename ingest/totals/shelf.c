#include "ingest/totals/shelf.h"

#include <stdio.h>

#include "pkg/base/arena.h"
#include "pkg/base/clock.h"
#include "pkg/base/cursor.h"
#include "pkg/base/vec.h"
#include "pkg/bucket/key_list.h"
#include "pkg/sys/log.h"

enum { CHECKSUM_SIZE = 8 };

struct shelf {
    struct shelf_options options;
    _Atomic int64_t next_sweep; /* on the steady clock */
};

struct shelf *shelf_new(const struct shelf_options *options, struct status *st) {
    struct shelf *shelf = mem_new(struct shelf, st);
    if (shelf)
        *shelf = (struct shelf){.options = *options,
                                .next_sweep = clock_steady() + options->first_sweep};
    return shelf;
}

void shelf_free(struct shelf *shelf) {
    mem_free(shelf);
}

struct shelf_place shelf_place(const struct shelf *shelf, struct hash128 name) {
    struct shelf_place place = {0};
    char hex[2 * sizeof name.bytes + 1];
    str_hex(name.bytes, sizeof name.bytes, hex);
    (void)snprintf(place.key, sizeof place.key, "%s%s", shelf->options.folder, hex);
    return place;
}

bool shelf_get(struct shelf *shelf, struct shelf_place *place, struct buf *content,
               struct status *st) {
    place->exists = bucket_get(shelf->options.bucket, place->key, content, &place->version, st);
    if (!place->exists)
        return st->code == STATUS_NOT_FOUND;
    if (content->len > CHECKSUM_SIZE) {
        content->len -= CHECKSUM_SIZE;
        const uint8_t *checksum = (const uint8_t *)content->ptr + content->len;
        if (load_u64le(checksum) == hash_checksum(buf_view(content)))
            return true;
    }
    return status_fail(st, STATUS_DATA_LOSS, "%s is damaged", place->key);
}

bool shelf_peek(struct shelf *shelf, const struct shelf_place *place, size_t len,
                struct buf *content, struct status *st) {
    struct bucket_getting getting = {.key = place->key, .limit = len, .out = content};
    return bucket_get_many(shelf->options.bucket, &getting, 1, st);
}

bool shelf_put(struct shelf *shelf, struct shelf_place *place, struct buf *content,
               struct status *st) {
    struct bucket_version written;
    buf_u64le(content, hash_checksum(buf_view(content)));
    if (!buf_ok(content, st) || !bucket_put(shelf->options.bucket, place->key, buf_view(content),
                                            place->exists ? &place->version : NULL, &written, st))
        return false;
    place->exists = true;
    place->version = written;
    return true;
}

struct sweep {
    int64_t before;
    struct key_list keys;
};

static bool note_expired(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct sweep *sweep = arg;
    return entry->modified >= sweep->before || key_list_add(&sweep->keys, entry->key, st);
}

struct removal {
    struct shelf *shelf;
    bool (*is_chosen)(const void *arg, struct str content);
    const void *arg;
};

static bool remove_if_chosen(void *arg, const struct bucket_entry *entry, struct status *st) {
    const struct removal *removal = arg;
    struct shelf_place place = {0};
    struct buf content = {0};
    (void)snprintf(place.key, sizeof place.key, "%s", entry->key);
    bool is_read = shelf_get(removal->shelf, &place, &content, st);
    bool is_chosen =
        is_read && place.exists && removal->is_chosen(removal->arg, buf_view(&content));
    buf_release(&content);
    if (!is_read)
        return st->code == STATUS_DATA_LOSS;
    return !is_chosen || bucket_delete(removal->shelf->options.bucket, place.key, st);
}

bool shelf_remove_if(struct shelf *shelf, bool (*is_chosen)(const void *arg, struct str content),
                     const void *arg, struct status *st) {
    struct removal removal = {shelf, is_chosen, arg};
    const struct shelf_options *options = &shelf->options;
    return bucket_list(options->bucket, options->folder, remove_if_chosen, &removal, st);
}

void shelf_tidy(struct shelf *shelf) {
    const struct shelf_options *options = &shelf->options;
    int64_t now = clock_steady(), due = atomic_load(&shelf->next_sweep);
    if (now < due || !atomic_compare_exchange_strong(&shelf->next_sweep, &due, now + CLOCK_HOUR))
        return;
    struct sweep sweep = {.before = clock_unix() - options->keep};
    struct status st;
    if (!bucket_list(options->bucket, options->folder, note_expired, &sweep, &st) ||
        !bucket_delete_many(options->bucket, sweep.keys.at, sweep.keys.len, &st))
        log_warn("cannot remove expired totals", LOG_TEXT("error", st.message));
    key_list_release(&sweep.keys);
}
