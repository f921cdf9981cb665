/* Rewrites a profile's tables into the form that is stored. */
#include "ingest/spend.h"
#include "pkg/codec/json.h"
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

/* Mapping 0 has to stay blank, so its locations move to a new one that can take a build ID. */
static bool leave_blank_mapping(struct profile *profile, struct status *st) {
    size_t fresh = profile->mappings.len;
    for (size_t i = 0; i < profile->locations.len; i++) {
        if (profile->locations.at[i].mapping)
            continue;
        if (!vec_resize(&profile->mappings, fresh + 1, st))
            return false;
        profile->locations.at[i].mapping = (uint32_t)fresh;
    }
    return true;
}

static void add_member(struct buf *json, const char *key, struct str value) {
    if (!value.len)
        return;
    buf_printf(json, "%c\"%s\":", json->len ? ',' : '{', key);
    json_write_string(json, value);
}

/* Grafana finds a function's source through this JSON, which it looks for in the build ID. */
static bool point_to_sources(struct prepared *item, struct status *st) {
    struct profile *profile = item->profile;
    struct labels labels = item->labels;
    struct str repository = labels_get(labels, STR("service_repository"));
    struct str git_ref = labels_get(labels, STR("service_git_ref"));
    struct str root_path = labels_get(labels, STR("service_root_path"));
    if (!repository.len && !git_ref.len && !root_path.len)
        return true;
    struct buf json = {0};
    bool ok = leave_blank_mapping(profile, st);
    for (size_t i = 1; ok && i < profile->mappings.len; i++) {
        uint32_t *build_id = &profile->mappings.at[i].build_id;
        json.len = 0;
        add_member(&json, "repository", repository);
        add_member(&json, "git_ref", git_ref);
        add_member(&json, "build_id", profile_str(profile, *build_id));
        add_member(&json, "root_path", root_path);
        buf_byte(&json, '}');
        ok = buf_ok(&json, st) && spend_bytes(item, json.len, st) &&
             profile_add_string(profile, buf_view(&json), build_id, st);
    }
    buf_release(&json);
    return ok;
}

bool normalize_mappings(struct prepared *item, struct status *st) {
    clear_addresses(item->profile);
    return point_to_sources(item, st);
}
