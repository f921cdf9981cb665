#include "cmd/serve/pyroscope.h"

#include "cmd/storage_apart.h"
#include "pkg/codec/when.h"

#define AT(member) FLAG_AT(struct pyroscope_settings, member)
const struct flag pyroscope_flags[] = {
    {"pyroscope-bucket", FLAG_TEXT, AT(bucket), "DIR",
     .help = "Answer from the bucket that a Pyroscope writes, and never write there: a directory, "
             "or a URL as for --bucket. Without --data or --bucket, no store is made"},
    {"cut-over", FLAG_LIST, AT(cut_overs), "[SERVICE=]TIME",
     .help = "For profiles that went to both under other labels or times: only Pyroscope's count "
             "before this time, and only the store's from then on"},
    {0},
};

/* A time that counts from now would be another on each pod, and after each start. */
static bool read_cut_over(struct str text, struct cut_over *out, struct status *st) {
    size_t sign = str_find_last(text, STR("="));
    struct str time = sign == STR_NONE ? text : str_slice(text, sign + 1, text.len);
    int64_t other;
    out->service = sign == STR_NONE ? STR("") : str_slice(text, 0, sign);
    if (!sign)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the service before = is missing");
    if (!when_parse(time, 0, &out->time, st) || !when_parse(time, CLOCK_DAY, &other, st))
        return false;
    return (out->time == other && out->time > 0) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "it takes a fixed time, such as 2030-01-31T12:00:00Z");
}

static bool read_cut_overs(const struct flag_list *texts, struct cut_overs *out,
                           struct status *st) {
    for (size_t i = 0; i < texts->len; i++) {
        struct cut_over cut;
        if (!read_cut_over(str_from(texts->at[i]), &cut, st))
            return status_wrap(st, "--cut-over %s", texts->at[i]);
        for (size_t j = 0; j < out->len; j++)
            if (str_equal(out->at[j].service, cut.service))
                return status_fail(st, STATUS_INVALID_ARGUMENT,
                                   "--cut-over is given twice for %.*s",
                                   STR_ARG(cut.service.len ? cut.service : STR("all services")));
        if (!vec_push(out, cut, st))
            return false;
    }
    return true;
}

bool pyroscope_check(const struct pyroscope_settings *settings,
                     const struct storage_settings *storage, struct status *st) {
    bool is_beside = settings->bucket && (storage->data || storage->bucket);
    if (settings->cut_overs.len && !is_beside)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--cut-over needs --pyroscope-bucket beside --data or --bucket");
    struct cut_overs cut_overs = {0};
    bool ok = read_cut_overs(&settings->cut_overs, &cut_overs, st);
    vec_release(&cut_overs);
    return ok && (!is_beside || storage_check_apart(storage, settings->bucket, st));
}

bool serve_pyroscope_open(struct serve_pyroscope *self, const struct pyroscope_settings *settings,
                          const struct storage_settings *storage, size_t cache_size,
                          struct status *st) {
    if (!read_cut_overs(&settings->cut_overs, &self->cut_overs, st) ||
        !(self->bucket = storage_open_pyroscope(storage, settings->bucket, st)) ||
        !(self->cache = cache_new(cache_size, st)))
        return false;
    self->pyroscope = pyroscope_open(
        &(struct pyroscope_options){self->bucket, self->cache, true, settings->sole_tenant}, st);
    return self->pyroscope != NULL;
}

void serve_pyroscope_close(struct serve_pyroscope *self) {
    pyroscope_close(self->pyroscope);
    cache_free(self->cache);
    bucket_close(self->bucket);
    vec_release(&self->cut_overs);
}

struct source *serve_pyroscope_source(struct serve_pyroscope *self, struct source *store) {
    if (!store)
        return pyroscope_source(self->pyroscope);
    beside_init(&self->beside, pyroscope_source(self->pyroscope), store, &self->cut_overs);
    return &self->beside.source;
}
