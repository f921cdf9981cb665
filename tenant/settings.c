/* An entry's key is the name. Its value is the time, as a zigzag varint, and then the text. */
#include "tenant/settings.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/base/cursor.h"
#include "pkg/codec/utf8.h"

static const struct document_kind kind = {"settings", .most_entries = 256, .most_bytes = 1 << 20};

static bool decode(const struct document_entry *entry, struct setting *out, struct status *st) {
    struct cursor in = cursor_over(entry->value);
    out->name = entry->key;
    return (cursor_zigzag(&in, &out->modified) && cursor_bytes(&in, in.left, &out->value) &&
            utf8_is_clean(out->name) && utf8_is_clean(out->value)) ||
           status_fail(st, STATUS_DATA_LOSS, "a stored setting is damaged");
}

bool settings_get(struct bucket *bucket, struct str tenant, struct arena *arena,
                  struct settings *out, struct status *st) {
    struct document document;
    if (!document_get(bucket, &kind, tenant, arena, &document, st))
        return false;
    *out = (struct settings){arena_array(arena, document.len, sizeof *out->at, st), document.len};
    bool ok = out->at != NULL;
    for (size_t i = 0; ok && i < out->len; i++)
        ok = decode(&document.at[i], &out->at[i], st);
    return ok;
}

struct replacement {
    struct setting *setting;
    bool has_time;
};

static bool replace(void *arg, struct document *document, struct status *st) {
    const struct replacement *r = arg;
    struct setting *setting = r->setting, stored = {.modified = INT64_MIN};
    const struct document_entry *entry = document_find(document, setting->name);
    if (entry && !decode(entry, &stored, st))
        return false;
    if (!r->has_time) {
        int64_t now = clock_unix() / CLOCK_MILLISECOND;
        setting->modified = now > stored.modified ? now : stored.modified;
    }
    if (setting->modified < stored.modified)
        return status_fail(st, STATUS_ALREADY_EXISTS,
                           "the setting \"%.*s\" was modified at %" PRId64
                           ", which is later than %" PRId64,
                           STR_ARG(setting->name), stored.modified, setting->modified);
    struct buf value = {0};
    buf_zigzag(&value, setting->modified);
    buf_str(&value, setting->value);
    bool ok = document_set_copy(document, setting->name, &value, st);
    buf_release(&value);
    return ok;
}

bool settings_set(struct bucket *bucket, struct str tenant, struct setting *setting,
                  struct arena *arena, struct status *st) {
    struct replacement replacement = {setting, setting->modified != 0};
    return document_change(bucket, &kind, tenant, arena, replace, &replacement, st);
}

static bool remove_named(void *name, struct document *document, struct status *st) {
    (void)st;
    (void)document_remove(document, *(const struct str *)name);
    return true;
}

bool settings_delete(struct bucket *bucket, struct str tenant, struct str name, struct arena *arena,
                     struct status *st) {
    return document_change(bucket, &kind, tenant, arena, remove_named, &name, st);
}
