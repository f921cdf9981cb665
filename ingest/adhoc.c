#include "ingest/adhoc.h"

#include "ingest/file.h"
#include "pkg/base/size.h"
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

/* Copies the text of the types, which until now is borrowed from the file. */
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

/* Lists the types that have any value, or else the file's first type. */
static bool show_types(struct loaded *loaded, const struct format_result *file, struct status *st) {
    struct strtab ids = {0};
    bool ok = ingest_file_used_types(file, &ids, st);
    size_t count = size_min(ids.len, ADHOC_MOST_TYPES);
    for (size_t i = 0; ok && i < count; i++)
        ok = arena_str(&loaded->text, ids.at[i], &loaded->shown[i], st);
    strtab_release(&ids);
    if (ok && !count)
        ok = profile_type_id(&loaded->content.types.at[0], &loaded->text, &loaded->shown[0], st);
    loaded->content.upload.type_count = size_max(count, 1);
    return ok;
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
    return ingest_file_check(file, st) && ingest_file_spell(file, st);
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
