/* A pprof, as the body or as a part of it. */
#include "ingest/quirks.h"
#include "ingest/routes/multipart.h"
#include "ingest/routes/upload.h"
#include "ingest/totals/pushed.h"
#include "pkg/format/common/document.h"
#include "pkg/format/pprof/pprof.h"

enum { MAX_CONFIGURED_TYPES = 256 };

/* The part sample_type_config, of which only the display names have an effect. */
struct config {
    struct label names[MAX_CONFIGURED_TYPES];
    size_t count;
    struct quirks_sender sender;
    struct arena text;
};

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
    if (!type)
        return false;
    quirks_config_type(type, &config->sender);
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

static bool read_profile(struct upload *u, struct str bytes, struct str config_json,
                         struct status *st) {
    size_t max_bytes = u->batch.ingester->limits.profile_bytes;
    struct profile *profile = profile_list_add(&u->batch.read.profiles, st);
    if (!profile)
        return false;
    struct config config = {.sender.spy = u->spy};
    bool ok = false;
    if (config_json.len && !read_config(config_json, &config, st))
        goto done;
    if (!pprof_read(bytes, max_bytes, profile, st))
        goto done;
    if (!quirks_repair_pprof(&config.sender, max_bytes, profile, st))
        goto done;
    if (!upload_is_dated(profile))
        profile->time = u->from;
    u->batch.recorded = profile->time;
    if (!u->has_cumulative) /* the Go SDK subtracts, and sends a config with what it subtracts */
        u->batch.may_be_cumulative = !config_json.len && pushed_is_go_heap(profile, u->spy);
    struct labels display_names = {config.names, config.count};
    struct str name = ingest_pprof_name(profile, config_json.len ? &display_names : NULL);
    ok = profile_add_string(profile, name, &profile->name, st);
done:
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
