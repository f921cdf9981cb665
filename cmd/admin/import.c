#include "cmd/admin/import.h"

#include "cmd/admin/import_report.h"
#include "ingest/import/import.h"
#include "pkg/base/machine.h"
#include "pkg/base/size.h"
#include "pkg/sys/log.h"
#include "source/pyroscope/pyroscope.h"

enum {
    LARGEST_CACHE = 256 << 20, /* all is read once or twice, so more would only hold memory */
    LEAST_REMOTE_THREADS = 8,  /* they mostly wait */
};

struct origin {
    struct bucket *bucket;
    struct cache *cache;
    struct pyroscope *pyroscope;
    struct selector selector;
    VEC(struct str) tenants;
};

static size_t cache_share(void) {
    return size_min(mem_limit() / 8, LARGEST_CACHE);
}

static bool open_origin(struct origin *o, const struct admin *admin, struct status *st) {
    const struct admin_settings *s = admin->settings;
    for (size_t i = 0; i < s->tenants.len; i++)
        if (!vec_push(&o->tenants, str_from(s->tenants.at[i]), st))
            return false;
    if ((admin->selector && !selector_parse(&o->selector, str_from(admin->selector), st)) ||
        !(o->bucket = storage_open_pyroscope(&s->storage, s->pyroscope_bucket, st)) ||
        !(o->cache = cache_new(cache_share(), st)))
        return false;
    struct pyroscope_options options = {.bucket = o->bucket, .cache = o->cache};
    return (o->pyroscope = pyroscope_open(&options, st)) != NULL;
}

static void close_origin(struct origin *o) {
    pyroscope_close(o->pyroscope);
    cache_free(o->cache);
    bucket_close(o->bucket);
    selector_release(&o->selector);
    vec_release(&o->tenants);
}

static const struct progress *begin(void *arg, const char *title) {
    struct admin *admin = arg;
    return progress_line_begin_share(&admin->line, title);
}

static struct import *open_import(struct origin *o, struct admin *admin, struct status *st) {
    const struct admin_settings *s = admin->settings;
    bool waits = s->storage.bucket || bucket_is_url(s->pyroscope_bucket);
    struct import_options options = {
        .from = pyroscope_source(o->pyroscope),
        .tenants = o->tenants.at,
        .tenant_count = o->tenants.len,
        .selector = &o->selector,
        .times = s->times,
        .threads = (unsigned)size_max(machine_cores(), waits ? LEAST_REMOTE_THREADS : 1),
        .note = admin->note,
        .begin = begin,
        .arg = admin};
    struct import *import = import_open(&options, st);
    if (!import)
        status_prefix(st, "%s", s->pyroscope_bucket);
    return import;
}

/* It is opened as by a writer of a cluster: it seals and deletes its logs, and applies no
 * retention. One that is new keeps everything, and servers follow that. */
static bool open_store(struct admin *admin, const struct import_plan *plan, struct status *st) {
    const struct admin_settings *s = admin->settings;
    admin->bucket = storage_open_bucket(&s->storage, st);
    struct store_options options = {
        .bucket = admin->bucket, .writes = true, .retention = s->wish, .cache_size = cache_share()};
    struct inventory inventory = {0};
    if (!admin->bucket || !(admin->store = store_open(&options, st)) ||
        !store_tidy(admin->store, st) || !store_inspect(admin->store, &inventory, st))
        return false;
    store_begin_upkeep(admin->store);
    import_warn_of_age(admin, plan);
    struct recovery recovery = {.found = admin->note, .arg = admin};
    return !s->wish.has_age || !inventory.expired ||
           store_undelete(admin->store, &s->wish, &recovery, begin(admin, "bringing back"), st);
}

bool admin_import(struct admin *admin, struct status *st) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT); /* what the source warns of is noted */
    struct origin origin = {0};
    struct import *import =
        open_origin(&origin, admin, st) ? open_import(&origin, admin, st) : NULL;
    struct import_outcome outcome;
    bool ok = import && open_store(admin, import_plan_of(import), st) &&
              import_run(import, admin->store, &outcome, st) && import_report(admin, &outcome, st);
    import_close(import);
    close_origin(&origin);
    return ok;
}
