/* A pprof, as the body or as a part of it. */
#include "ingest/routes/multipart.h"
#include "ingest/routes/upload.h"
#include "pkg/format/common/document.h"
#include "pkg/format/common/input.h"
#include "pkg/format/pprof/pprof.h"

enum { MAX_CONFIGURED_TYPES = 256 };

/* The part sample_type_config, of which only the display names have an effect. */
struct config {
    struct label names[MAX_CONFIGURED_TYPES];
    size_t count;
    bool old_dotnet;
    struct arena text;
};

/* The key is respelled as the sample types of old .NET agents are. */
static bool read_entry(struct document *d, struct config *config) {
    if (config->count == MAX_CONFIGURED_TYPES) {
        document_fail(d, "it has more than %d sample types", MAX_CONFIGURED_TYPES);
        return false;
    }
    if (d->key_is_too_long) {
        document_fail(d, "a sample type is longer than %zu bytes", sizeof d->key - 1);
        return false;
    }
    struct label *entry = &config->names[config->count++];
    char *type = arena_text(&config->text, str_from(d->key), &d->status);
    config->old_dotnet |= document_key_is(d, "inuse-space");
    for (char *c = type; c && *c; c++)
        if (*c == '-')
            *c = '_';
    entry->name = str_from(type);
    if (document_enter(d, JSON_OBJECT))
        while (document_member(d))
            if (document_key_is(d, "display-name") &&
                !arena_str(&config->text, document_string(d), &entry->value, &d->status))
                return false;
    return true;
}

static bool read_config(struct str json, struct config *config, struct status *st) {
    struct document d;
    document_open(&d, json);
    if (document_enter(&d, JSON_OBJECT))
        while (document_member(&d) && read_entry(&d, config))
            continue;
    return document_close(&d, st) || status_wrap(st, "sample_type_config");
}

/* These profilers name a function without its file, and so leave many with one name. */
static bool prefix_files(struct profile *profile, bool relative_only, size_t limit,
                         struct status *st) {
    struct buf name = {0};
    size_t total = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < profile->functions.len; i++) {
        struct function *function = &profile->functions.at[i];
        struct str file = profile_str(profile, function->file);
        if (relative_only && str_has_prefix(file, STR("/")))
            continue;
        name.len = 0;
        buf_str(&name, file);
        buf_byte(&name, ' ');
        buf_str(&name, profile_str(profile, function->name));
        total += name.len;
        ok = buf_ok(&name, st) && (!limit || total <= limit || input_too_large(limit, st)) &&
             profile_add_string(profile, buf_view(&name), &function->name, st);
    }
    buf_release(&name);
    return ok;
}

static bool mend(const struct upload *u, const struct config *config, struct profile *profile,
                 struct status *st) {
    bool python = str_is(u->spy, "pyspy");
    if (python || str_is(u->spy, "rbspy") || str_is(u->spy, "scripting"))
        return prefix_files(profile, python, u->batch.ingester->limits.profile_bytes, st);
    if (str_is(u->spy, "dotnetspy") || (str_is(u->spy, "unknown") && config->old_dotnet))
        return ingest_spell_types(&format_pprof, profile, st);
    return true;
}

static bool read_profile(struct upload *u, struct str bytes, struct str config_json,
                         struct status *st) {
    struct config config = {0};
    struct profile *profile = profile_list_add(&u->batch.read.profiles, st);
    bool ok = profile && (!config_json.len || read_config(config_json, &config, st)) &&
              pprof_read(bytes, u->batch.ingester->limits.profile_bytes, profile, st) &&
              mend(u, &config, profile, st);
    struct labels names = {config.names, config.count};
    ok = ok &&
         profile_add_string(profile, ingest_pprof_name(profile, config_json.len ? &names : NULL),
                            &profile->name, st);
    if (ok && !upload_is_dated(profile))
        profile->time = u->from;
    arena_release(&config.text);
    return ok;
}

bool upload_read_pprof(struct upload *upload, struct status *st) {
    enum { PROFILE, CONFIG, PREVIOUS };
    struct multipart_file parts[] = {[PROFILE] = {.name = "profile"},
                                     [CONFIG] = {.name = "sample_type_config"},
                                     [PREVIOUS] = {.name = "prev_profile"}};
    upload->batch.read.format = &format_pprof;
    if (!multipart_detect(upload->content_type))
        parts[PROFILE].content = upload->body;
    else if (!multipart_read(upload->content_type, upload->body, parts, COUNT_OF(parts), st))
        return false;
    if (parts[PREVIOUS].content.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "prev_profile is not supported: use an SDK that sends the difference");
    batch_digest(&upload->batch, parts[PROFILE].content);
    return !parts[PROFILE].content.len ||
           read_profile(upload, parts[PROFILE].content, parts[CONFIG].content, st);
}
