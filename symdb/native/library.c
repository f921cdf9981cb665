#include "symdb/native/library.h"

#include "symdb/native/find/finder.h"

enum { CACHE_PART = 8, CACHE_WITHOUT_LIMIT = 1 << 30 };

struct library {
    struct bucket *bucket;
    int64_t patience;
    struct cache *cache;
    struct upload_lists *uploads; /* each of the rest may be NULL */
    struct folders *folders;
    struct debuginfod *servers;
    struct finder *finder;
};

static bool open_sources(struct library *l, const struct library_options *o, struct status *st) {
    if (o->bucket && !(l->uploads = upload_lists_new(o->bucket, st)))
        return false;
    if (o->path_count && !(l->folders = folders_open(o->paths, o->path_count, o->watches, st)))
        return false;
    if (o->debuginfod.count && !(l->servers = debuginfod_new(&o->debuginfod, st)))
        return false;
    struct finder_options finder = {l->folders, l->servers, o->patience, o->tell};
    return !(l->folders || l->servers) || (l->finder = finder_new(&finder, st));
}

struct library *library_open(const struct library_options *options, struct status *st) {
    struct library *library = mem_new(struct library, st);
    if (!library)
        return NULL;
    library->bucket = options->bucket;
    library->patience = options->patience;
    library->cache = cache_new(mem_limit() ? mem_limit() / CACHE_PART : CACHE_WITHOUT_LIMIT, st);
    if (library->cache && open_sources(library, options, st))
        return library;
    library_close(library);
    return NULL;
}

void library_close(struct library *library) {
    if (!library)
        return;
    finder_free(library->finder);
    debuginfod_free(library->servers);
    folders_close(library->folders);
    upload_lists_free(library->uploads);
    cache_free(library->cache);
    mem_free(library);
}

struct upload_lists *library_uploads(const struct library *library) {
    return library->uploads;
}

struct cache *library_cache(const struct library *library) {
    return library->cache;
}

bool library_may_have(const struct library *library, struct str build_id, struct str path,
                      struct wanted_file *out) {
    *out = (struct wanted_file){.id = build_id_of_mapping(build_id)};
    if (out->id.len)
        return library->uploads || library->finder;
    out->name = folders_name_of(path);
    return library->folders && out->name.len && out->name.len <= NAME_MAX;
}

int64_t library_wait_until(const struct library *library, int64_t began,
                           const struct cancel *cancel) {
    int64_t half = cancel && cancel->deadline ? (cancel->deadline - began) / 2 : INT64_MAX;
    return began + (half < library->patience ? half : library->patience);
}

struct search {
    struct library *library;
    struct str tenant;
    bool is_coming;
};

static bool find_upload(const struct search *s, const struct build_id *id, struct table_place *out,
                        bool *has_lines, struct status *st) {
    struct upload upload = {0};
    if (id->len && s->library->uploads &&
        !upload_lists_find(s->library->uploads, s->tenant, id, false, &upload, st))
        return false;
    if (upload.live.size)
        *out = (struct table_place){upload.live.id, upload.live.size, s->library->bucket,
                                    .tenant = s->tenant};
    *has_lines = table_has_lines(upload.live.origins);
    return true;
}

/* `local` may be NULL. */
static bool find_best(const struct search *s, const struct build_id *id,
                      const struct found_file *local, struct table_place *out,
                      struct finder_outlook *outlook, struct status *st) {
    const struct library *l = s->library;
    struct table_place better = {0};
    bool has_lines;
    if (!find_upload(s, id, out, &has_lines, st))
        return false;
    if (has_lines)
        return true;
    if (local && local->has_lines && !finder_local(l->finder, local, &better, outlook, st))
        return false;
    if (!better.size && !outlook->is_coming && id->len && l->servers &&
        !finder_remote(l->finder, id, &better, outlook, st))
        return false;
    if (better.size)
        *out = better;
    return out->size || !local || finder_local(l->finder, local, out, outlook, st);
}

static bool find_file(struct search *s, struct wanted_file *file, struct status *st) {
    const struct library *l = s->library;
    struct found_file local;
    struct build_id key = file->id;
    file->is_pending = false;
    file->place = (struct table_place){0};
    file->program = (struct hash128){0};
    if (!file->id.len) {
        enum folders_match match = folders_find_name(l->folders, file->name, &local);
        if (match != FOLDERS_FOUND)
            return match == FOLDERS_NONE ||
                   finder_tell_once(l->finder, file->name, folders_explain(match), st);
        file->program = local.stamp;
        key = local.key;
    }
    bool is_local = l->folders && folders_find_id(l->folders, &key, &local) == FOLDERS_FOUND;
    struct finder_outlook outlook = {0};
    bool ok = find_best(s, is_local ? &local.id : &file->id, is_local ? &local : NULL, &file->place,
                        &outlook, st);
    file->is_pending = outlook.is_pending;
    s->is_coming |= outlook.is_coming;
    return ok;
}

bool library_find(struct library *library, struct str tenant, struct wanted_file *files,
                  size_t count, int64_t until, struct status *st) {
    for (;;) {
        uint64_t progress = library->finder ? finder_progress(library->finder) : 0;
        struct search search = {.library = library, .tenant = tenant};
        for (size_t i = 0; i < count; i++)
            if (!cancel_step(0, st) || !find_file(&search, &files[i], st))
                return false;
        if (!search.is_coming || clock_steady() >= until)
            return true;
        finder_wait(library->finder, progress, until);
        if (!cancel_check_current(st))
            return false;
    }
}

bool library_check_build(struct library *library, struct wanted_file *file, const struct symdb *db,
                         uint32_t mapping, const struct call_sites *calls, bool *fits,
                         struct status *st) {
    struct found_file program;
    *fits = false;
    if (folders_find_name(library->folders, file->name, &program) != FOLDERS_FOUND ||
        !hash128_equal(&program.stamp, &file->program))
        return true; /* it has just changed, which the next library_find will show */
    struct status why;
    *fits = build_check(&program, db, mapping, calls, &why);
    if (*fits)
        return true;
    if (why.code == STATUS_UNAVAILABLE) { /* so that what is named now does not stay current */
        file->program = (struct hash128){0};
    } else if (why.code != STATUS_FAILED_PRECONDITION) {
        *st = why;
        return false;
    }
    return finder_tell_once(library->finder, file->name, why.message, st);
}
