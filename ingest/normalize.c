#include "ingest/normalize.h"

#include "ingest/spend.h"
#include "pkg/codec/utf8.h"

bool normalize_strings(struct profile *profile, struct status *st) {
    struct buf clean = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->strings.len; i++) {
        struct str *s = &profile->strings.at[i];
        if (utf8_is_clean(*s))
            continue;
        clean.len = 0;
        utf8_clean(&clean, *s);
        ok = buf_ok(&clean, st) && arena_str(&profile->text, buf_view(&clean), s, st);
    }
    buf_release(&clean);
    return ok;
}

/* Where code was loaded differs from run to run, and means nothing once it has names. */
static void clear_addresses(struct profile *profile) {
    for (size_t i = 0; i < profile->locations.len; i++) {
        struct location *location = &profile->locations.at[i];
        if (location->line_count &&
            profile->mappings.at[location->mapping].flags & MAPPING_HAS_FUNCTIONS)
            location->address = 0;
    }
    for (size_t i = 0; i < profile->mappings.len; i++) {
        struct mapping *mapping = &profile->mappings.at[i];
        if (mapping->flags & MAPPING_HAS_FUNCTIONS)
            mapping->start = mapping->limit = mapping->offset = 0;
    }
}

/* A pprof answer spells these labels out in the build ID of each mapping, for Grafana's sake. */
static bool spend_on_build_ids(struct prepared *item, struct status *st) {
    enum { JSON_SYNTAX = 64 };
    const struct profile *profile = item->profile;
    size_t labels = labels_get(item->labels, STR(LABEL_REPOSITORY)).len +
                    labels_get(item->labels, STR(LABEL_GIT_REF)).len +
                    labels_get(item->labels, STR(LABEL_ROOT_PATH)).len;
    for (size_t i = 0; labels && i < profile->mappings.len; i++) {
        size_t build_id = profile_str(profile, profile->mappings.at[i].build_id).len;
        if (!spend_bytes(item, JSON_SYNTAX + labels + build_id, st))
            return false;
    }
    return true;
}

bool normalize_mappings(struct prepared *item, struct status *st) {
    clear_addresses(item->profile);
    return spend_on_build_ids(item, st);
}
