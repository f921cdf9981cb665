#include "ingest/adhoc.h"

#include "ingest/evidence.h"
#include "ingest/file.h"
#include "pkg/model/default_type.h"
#include "pkg/model/timeline.h"

#define SERVICE "upload"

struct loaded {
    struct adhoc_content content;
    struct store *store;
    struct arena text;
    struct str shown[ADHOC_MOST_TYPES];
};

static void free_loaded(struct adhoc_content *content) {
    struct loaded *loaded = (struct loaded *)content;
    store_close(loaded->store);
    vec_release(&content->types);
    buf_release(&content->notes);
    arena_release(&loaded->text);
    mem_free(loaded);
}

/* Until this is done, they borrow from the file. */
static bool keep_types(struct loaded *loaded, struct status *st) {
    struct types *types = &loaded->content.types;
    for (size_t i = 0; i < types->len; i++) {
        struct str id;
        if (!profile_type_id(&types->at[i], &loaded->text, &id, st) ||
            !profile_type_parse(id, &types->at[i], st))
            return false;
    }
    return true;
}

static bool show_type(struct loaded *loaded, struct profile_type type, struct status *st) {
    size_t *count = &loaded->content.upload.type_count;
    struct str id;
    if (*count == ADHOC_MOST_TYPES)
        return true;
    struct arena before = loaded->text;
    if (!profile_type_id(&type, &loaded->text, &id, st))
        return false;
    for (size_t i = 0; i < *count; i++) {
        if (str_equal(loaded->shown[i], id)) {
            arena_rewind(&loaded->text, &before);
            return true;
        }
    }
    loaded->shown[(*count)++] = id;
    return true;
}

static bool show_if_used(struct loaded *loaded, const struct format_result *file,
                         const struct profile *profile, size_t type, struct status *st) {
    return !profile_has_values(profile, type) ||
           show_type(loaded, ingest_file_type(file, profile, type), st);
}

/* Those that have any value, with the default first. */
static bool show_types(struct loaded *loaded, const struct format_result *file, struct status *st) {
    bool ok = true;
    for (size_t i = 0; ok && i < file->profiles.len; i++) {
        const struct profile *profile = file->profiles.at[i];
        ok = !profile->types.len ||
             show_if_used(loaded, file, profile, default_type_of(profile), st);
        for (size_t type = 0; ok && type < profile->types.len; type++)
            ok = show_if_used(loaded, file, profile, type, st);
    }
    return ok && (loaded->content.upload.type_count ||
                  show_type(loaded, loaded->content.types.at[0], st));
}

/* It moves the profiles, so that they end at the time of the upload. */
static bool describe(struct loaded *loaded, const struct adhoc *upload, struct format_result *file,
                     struct status *st) {
    timeline_end_at(&file->profiles, upload->uploaded);
    struct timeline timeline = timeline_of(&file->profiles);
    struct adhoc *own = &loaded->content.upload;
    *own = *upload;
    own->format = str_from(file->format->name);
    own->times = (struct time_range){timeline.start, timeline.end};
    own->types = loaded->shown;
    own->type_count = 0;
    return arena_str(&loaded->text, upload->id, &own->id, st) &&
           arena_str(&loaded->text, upload->name, &own->name, st) &&
           ingest_file_types(file, &loaded->content.types, st) && keep_types(loaded, st) &&
           show_types(loaded, file, st);
}

static bool store_file(struct loaded *loaded, struct ingester ingester, struct str tenant,
                       struct format_result *file, struct status *st) {
    loaded->store = store_open(&(struct store_options){.writes = true, .manual = true}, st);
    if (!loaded->store)
        return false;
    loaded->content.source = store_source(loaded->store);
    ingester.store = loaded->store;
    const struct adhoc *upload = &loaded->content.upload;
    struct ingest_file_place place = {tenant, STR(SERVICE),
                                      .label = {STR(LABEL_UPLOAD), upload->id}};
    struct ingest_report report = {0};
    if (!ingest_file(&ingester, place, &upload->digest, file, &report, st))
        return false;
    if (ingest_report_is_loss(&report))
        return ingest_report_refuse(&report, st);
    buf_str(&loaded->content.notes, buf_view(&file->notes));
    ingest_report_write_drops(&report, &loaded->content.notes);
    return buf_ok(&loaded->content.notes, st);
}

static bool read_file(const struct ingester *ingester, struct str bytes, struct format_result *file,
                      struct status *st) {
    struct format_options options = {.max_bytes = ingester->limits.profile_bytes};
    if (!format_read(bytes, &options, file, st))
        return ingest_refuse(ingester, STR(""), STR(SERVICE), INGEST_MALFORMED, st);
    return evidence_check(file, st) && ingest_file_spell(file, st);
}

static struct adhoc_content *load(const void *self, struct str tenant, const struct adhoc *upload,
                                  struct str bytes, struct status *st) {
    struct loaded *loaded = mem_new(struct loaded, st);
    if (!loaded)
        return NULL;
    loaded->content.free = free_loaded;
    const struct ingester *like = self;
    struct ingester ingester = {
        .pool = like->pool, .limits = like->limits, .go_fixes = like->go_fixes, .for_files = true};
    struct format_result file = {0};
    bool ok = read_file(&ingester, bytes, &file, st) && describe(loaded, upload, &file, st) &&
              store_file(loaded, ingester, tenant, &file, st);
    format_result_release(&file);
    if (ok)
        return &loaded->content;
    free_loaded(&loaded->content);
    return NULL;
}

struct adhoc_loader ingest_adhoc_loader(const struct ingester *like) {
    return (struct adhoc_loader){load, like};
}
