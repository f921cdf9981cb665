#include "ingest/scrape/endpoint.h"

#include "ingest/ingest.h"
#include "ingest/quota.h"
#include "pkg/codec/gzip.h"
#include "pkg/format/pprof/pprof.h"

/* HOST:PORT, and the path unless that is the usual one. */
static bool write_place(struct endpoint *endpoint, struct str *out, struct status *st) {
    struct fetch_url url = endpoint->target->url;
    struct buf text = {0};
    if (endpoint->address)
        url.host = str_from(endpoint->address);
    fetch_url_write_address(&url, &text);
    if (!str_is(url.path, TARGET_USUAL_PATH))
        buf_str(&text, url.path);
    bool ok = buf_ok(&text, st) && arena_str(&endpoint->arena, buf_view(&text), out, st);
    buf_release(&text);
    return ok;
}

/* Names the instance's record. Labels are no part of the name, so that the totals outlast a change
 * of them. The label `instance` is the exception, as the same address may lead to another process
 * for each writer. */
static bool set_name(struct endpoint *endpoint, struct str place, struct status *st) {
    struct buf text = {0};
    buf_sized(&text, endpoint->target->tenant);
    buf_sized(&text, endpoint->target->name.app);
    buf_sized(&text, place);
    buf_sized(&text, labels_get(endpoint->labels, STR(LABEL_INSTANCE)));
    endpoint->name = hash_digest(buf_view(&text));
    bool ok = buf_ok(&text, st);
    buf_release(&text);
    return ok;
}

static bool set_labels(struct endpoint *endpoint, struct str place, struct status *st) {
    const struct app_name *name = &endpoint->target->name;
    struct label *labels = arena_array(&endpoint->arena, name->labels.len + 2, sizeof *labels, st);
    if (!labels)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < name->labels.len; i++)
        if (name->labels.at[i].value.len)
            labels[count++] = name->labels.at[i];
    labels[count++] = (struct label){STR(LABEL_SERVICE), name->app};
    if (!labels_get((struct labels){labels, count}, STR(LABEL_INSTANCE)).len)
        labels[count++] = (struct label){STR(LABEL_INSTANCE), place};
    endpoint->labels = (struct labels){labels, count};
    vitals_init(&endpoint->vitals, name->app, labels_get(endpoint->labels, STR(LABEL_INSTANCE)));
    return true;
}

bool endpoint_init(struct endpoint *endpoint, const struct scrape_options *options,
                   const struct target *target, const char *address, struct status *st) {
    *endpoint = (struct endpoint){.options = options, .target = target};
    struct str place;
    if (address && !(endpoint->address = arena_text(&endpoint->arena, str_from(address), st)))
        return false;
    return write_place(endpoint, &place, st) && set_labels(endpoint, place, st) &&
           set_name(endpoint, place, st);
}

void endpoint_release(struct endpoint *endpoint) {
    if (endpoint->labels.len)
        vitals_forget(&endpoint->vitals);
    arena_release(&endpoint->arena);
}

struct fetcher *endpoint_new_fetcher(const struct endpoint *endpoint, struct status *st) {
    const struct scrape_options *options = endpoint->options;
    return fetcher_new(&(struct fetch_options){.max_bytes = options->ingester->limits.profile_bytes,
                                               .ca_file = options->ca_file,
                                               .address = endpoint->address,
                                               .is_direct = true},
                       st);
}

bool endpoint_fetch(const struct endpoint *endpoint, struct fetcher *fetcher, enum scrape_kind kind,
                    const char *parameter, int64_t deadline, struct buf *body, struct status *st) {
    struct fetch_url url = endpoint->target->url;
    struct buf path = {0}, query = {0};
    buf_str(&path, url.path);
    buf_printf(&path, "/%s", kind_names[kind].page);
    buf_printf(&query, "%s%s", parameter, *parameter && url.query.len ? "&" : "");
    buf_str(&query, url.query);
    url.path = buf_view(&path);
    url.query = buf_view(&query);
    bool ok =
        buf_ok(&path, st) && buf_ok(&query, st) && fetcher_get(fetcher, &url, deadline, body, st);
    buf_release(&path);
    buf_release(&query);
    return ok;
}

struct profile *endpoint_parse(const struct endpoint *endpoint, struct str body,
                               struct status *st) {
    size_t limit = endpoint->options->ingester->limits.profile_bytes;
    struct profile *profile = profile_new(st);
    if (profile && pprof_read(body, limit, profile, st)) {
        if (profile->types.len)
            return profile;
        status_set(st, STATUS_INVALID_ARGUMENT, "it has no sample types");
    }
    profile_free(profile);
    if (st->code == STATUS_RESOURCE_EXHAUSTED)
        st->code = STATUS_UNAVAILABLE;
    else
        status_prefix(st, "the answer cannot be read as pprof");
    return NULL;
}

bool endpoint_admit(const struct endpoint *endpoint, struct status *st) {
    return quota_admit(endpoint->options->ingester, endpoint->target->tenant, NULL, 0, st);
}

bool endpoint_store(const struct endpoint *endpoint, enum scrape_kind kind, struct str pprof,
                    int64_t time, struct status *st) {
    size_t count = endpoint->labels.len, before = gzip_expanded_here();
    struct ingest_item item = {.profile = endpoint_parse(endpoint, pprof, st),
                               .content = hash_digest(pprof),
                               .format = &format_pprof};
    size_t expanded = gzip_expanded_here() - before;
    quota_charge(endpoint->options->ingester, endpoint->target->tenant, 0,
                 expanded ? expanded : pprof.len);
    if (!item.profile)
        return false;
    struct label *labels = mem_array(count + 1, sizeof *labels, st);
    bool ok = labels != NULL;
    if (ok) {
        memcpy(labels, endpoint->labels.at, count * sizeof *labels);
        labels[count] = (struct label){STR(LABEL_NAME), str_from(kind_names[kind].stored)};
        item.labels = (struct labels){labels, count + 1};
        item.profile->time = time ? time : item.profile->time;
        ok =
            ingest_write(endpoint->options->ingester, endpoint->target->tenant, &item, 1, NULL, st);
    } else {
        st->code = STATUS_UNAVAILABLE;
    }
    mem_free(labels);
    profile_free(item.profile);
    return ok;
}
