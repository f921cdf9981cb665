#include "ingest/file.h"

#include "ingest/normalize.h"
#include "pkg/model/default_type.h"

bool ingest_file_check(const struct format_result *file, struct status *st) {
    struct ingest_report report = {0};
    for (size_t i = 0; i < file->profiles.len; i++) {
        if (file->profiles.at[i]->samples.len)
            return true;
        report.dropped_bad_location += file->profiles.at[i]->dropped_samples;
    }
    if (report.dropped_bad_location)
        return ingest_report_refuse(&report, st);
    struct str note, rest;
    return !str_cut(buf_view(&file->notes), '\n', &note, &rest) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "no sample can be kept: %.*s", (int)note.len,
                       note.ptr);
}

/* Ingest cleans the strings too, but only after a type has been chosen by its name. */
bool ingest_file_spell(struct format_result *file, struct status *st) {
    for (size_t i = 0; i < file->profiles.len; i++)
        if (!normalize_strings(file->profiles.at[i], st) ||
            !ingest_spell_types(file->format, file->profiles.at[i], st))
            return false;
    return true;
}

struct profile_type ingest_file_type(const struct format_result *file,
                                     const struct profile *profile, size_t index) {
    return profile_type_of(profile, index, ingest_default_name(file->format, profile));
}

bool ingest_file_types(const struct format_result *file, struct types *types, struct status *st) {
    for (size_t i = 0; i < file->profiles.len; i++)
        for (size_t j = 0; j < file->profiles.at[i]->types.len; j++)
            if (!types_add(types, ingest_file_type(file, file->profiles.at[i], j), st))
                return false;
    return types->len || status_fail(st, STATUS_INVALID_ARGUMENT, "it holds no profile");
}

static bool has_values(const struct profile *profile, size_t type) {
    for (size_t i = 0; i < profile->samples.len; i++)
        if (profile->values.at[i * profile->types.len + type] > 0)
            return true;
    return false;
}

static bool add_if_used(const struct format_result *file, const struct profile *profile,
                        size_t type, struct strtab *ids, struct status *st) {
    if (!has_values(profile, type))
        return true;
    struct profile_type parts = ingest_file_type(file, profile, type);
    struct buf id = {0};
    uint32_t index;
    profile_type_write(&parts, &id);
    bool ok = buf_ok(&id, st) && strtab_intern(ids, buf_view(&id), &index, st);
    buf_release(&id);
    return ok;
}

bool ingest_file_used_types(const struct format_result *file, struct strtab *ids,
                            struct status *st) {
    bool ok = true;
    for (size_t i = 0; ok && i < file->profiles.len; i++) {
        const struct profile *profile = file->profiles.at[i];
        ok = !profile->types.len || add_if_used(file, profile, default_type_of(profile), ids, st);
        for (size_t type = 0; ok && type < profile->types.len; type++)
            ok = add_if_used(file, profile, type, ids, st);
    }
    return ok;
}

bool ingest_file_names_service(const struct profile *profile) {
    return profile_own_label(profile, LABEL_SERVICE).len;
}

enum { MOST_LABELS = 3 };

static struct labels fill_labels(const struct ingest_file_place *place, const struct format *format,
                                 const struct profile *profile, struct label *labels) {
    size_t count = 0;
    labels[count++] = (struct label){STR(LABEL_NAME), ingest_default_name(format, profile)};
    if (!ingest_file_names_service(profile))
        labels[count++] = (struct label){STR(LABEL_SERVICE), place->service};
    if (place->label.name.len)
        labels[count++] = place->label;
    return (struct labels){labels, count};
}

bool ingest_file(const struct ingester *ingester, struct ingest_file_place place,
                 const struct hash128 *seed, struct format_result *file,
                 struct ingest_report *report, struct status *st) {
    size_t count = file->profiles.len;
    struct ingest_item *items = mem_array(count, sizeof *items, st);
    struct label *labels = items ? mem_array(count, MOST_LABELS * sizeof *labels, st) : NULL;
    struct hash128 content = seed ? *seed : (struct hash128){0};
    if (!seed)
        hash_random(&content, sizeof content);
    for (size_t i = 0; labels && i < count; i++) {
        struct profile *profile = file->profiles.at[i];
        content = hash_digest(str_bytes(&content, sizeof content));
        items[i] = (struct ingest_item){
            .profile = profile,
            .labels = fill_labels(&place, file->format, profile, &labels[MOST_LABELS * i]),
            .content = content,
            .format = file->format,
            .only_type = place.only_type,
        };
    }
    bool ok = labels && ingest_write(ingester, place.tenant, items, count, report, st);
    mem_free(labels);
    mem_free(items);
    return ok;
}
