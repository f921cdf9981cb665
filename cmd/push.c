/* `fornax push`: files to a server.
 *
 * Profiles go as pprof through the Push method, which both servers have. pprof has no place for the
 * time of a sample, so a file that has those goes to fornax as it is, through /ingest. */
#include <inttypes.h>

#include "api/push/v1/push.pb-c.h"
#include "cmd/command.h"
#include "cmd/operand.h"
#include "cmd/remote.h"
#include "cmd/web.h"
#include "ingest/file.h"
#include "ingest/quirks.h"
#include "ingest/routes/name.h"
#include "ingest/scrape/kind.h"
#include "ingest/scrape/target.h"
#include "ingest/totals/pushed.h"
#include "ingest/totals/totals.h"
#include "pkg/base/clock.h"
#include "pkg/codec/gzip.h"
#include "pkg/codec/percent.h"
#include "pkg/codec/proto.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/model/timeline.h"
#include "symdb/native/find/build_check.h"

struct settings {
    const char *service, *name;
    struct flag_list labels, symbols;
    bool keep_time, as_is;
    struct remote_settings remote;
};

#define AT(member) FLAG_AT(struct settings, member)
static const struct flag flags[] = {
    {"service", FLAG_TEXT, AT(service), "NAME",
     .help = "The service_name; by default each file's base name, up to its first dot, or a URL's "
             "host"},
    {"name", FLAG_TEXT, AT(name), "KIND",
     .help =
         "Which kind of profile it is: cpu, heap, goroutine, mutex, block, or any other __name__; "
         "by default its content tells"},
    {"label", FLAG_LIST, AT(labels), "NAME=VALUE", .help = "Another label"},
    {"keep-time", FLAG_SWITCH, AT(keep_time),
     .help = "Keep the time at which a file was recorded, in place of making it end now"},
    {"no-subtract", FLAG_SWITCH, AT(as_is),
     .help =
         "Store allocations and contention as they are, not as their increase since the last push"},
    {"symbols", FLAG_LIST, AT(symbols), "DIR",
     .help =
         "Take the build IDs that a profile lacks, as those of gperftools and jemalloc do, from "
         "the files at and below this path"},
    {0},
};

struct labeling {
    VEC_OF(struct label);
};

/* One file on its way. */
struct upload {
    const struct settings *settings;
    const char *path;
    struct client *client;
    struct folders *folders; /* of --symbols, or NULL */
    const char *instance;    /* of a URL */
    const char *delta;       /* the value of LABEL_DELTA, or NULL */
    struct buf bytes;
    struct format_result file;
    struct arena arena;
};

static struct label label_of(const char *text) {
    struct label label;
    (void)str_cut(str_from(text), '=', &label.name, &label.value);
    return label;
}

static bool check(void *arg, const struct flag_list *paths, struct status *st) {
    const struct settings *s = arg;
    for (size_t i = 0; i < s->labels.len; i++)
        if (!label_of(s->labels.at[i]).name.len || !label_of(s->labels.at[i]).value.len)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "--label: \"%.64s\" is not NAME=VALUE",
                               s->labels.at[i]);
    if (s->name && !*s->name)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--name is empty");
    return operand_check_paths(paths, st) && remote_check(&s->remote, st);
}

/* The first value of a name stays. */
static bool add_label(struct labeling *labels, struct label label, struct status *st) {
    return !label.value.len ||
           labels_get((struct labels){labels->at, labels->len}, label.name).len ||
           vec_push(labels, label, st);
}

static struct str stored_name(const char *name) {
    enum scrape_kind kind;
    return str_from(kind_find(str_from(name), &kind) ? kind_names[kind].stored : name);
}

/* The user's, then the profile's own, then the service by the file's name. */
static bool gather_labels(const struct upload *upload, const struct profile *profile,
                          struct labeling *out, struct status *st) {
    const struct settings *s = upload->settings;
    bool ok = add_label(out, (struct label){STR(LABEL_SERVICE), str_from(s->service)}, st) &&
              add_label(out, (struct label){STR(LABEL_NAME), stored_name(s->name)}, st);
    for (size_t i = s->labels.len; ok && i--;)
        ok = add_label(out, label_of(s->labels.at[i]), st);
    for (size_t i = 0; ok && profile && i < profile->own_labels.len; i++) {
        struct profile_label own = profile->own_labels.at[i];
        ok = add_label(
            out, (struct label){profile_str(profile, own.name), profile_str(profile, own.value)},
            st);
    }
    return ok &&
           add_label(out, (struct label){STR(LABEL_INSTANCE), str_from(upload->instance)}, st) &&
           add_label(out, (struct label){STR(LABEL_SERVICE), operand_service(upload->path)}, st);
}

static bool set_labels(struct upload *upload, const struct profile *profile,
                       Push__V1__RawProfileSeries *series, struct status *st) {
    struct arena *arena = &upload->arena;
    struct labeling labels = {0};
    struct label name = {STR(LABEL_NAME), ingest_default_name(upload->file.format, profile)};
    struct label delta = {STR(LABEL_DELTA), str_from(upload->delta)};
    bool ok = gather_labels(upload, profile, &labels, st) && add_label(&labels, name, st) &&
              add_label(&labels, delta, st) &&
              (series->labels = arena_array(arena, labels.len, sizeof *series->labels, st));
    for (size_t i = 0; ok && i < labels.len; i++) {
        Types__V1__LabelPair *pair = proto_new(&types__v1__label_pair__descriptor, arena, st);
        series->labels[series->n_labels++] = pair;
        ok = pair && (pair->name = arena_text(arena, labels.at[i].name, st)) &&
             (pair->value = arena_text(arena, labels.at[i].value, st));
    }
    vec_release(&labels);
    return ok;
}

static bool set_profile(struct upload *upload, const struct profile *profile,
                        Push__V1__RawProfileSeries *series, struct status *st) {
    struct arena *arena = &upload->arena;
    struct buf plain = {0}, packed = {0};
    Push__V1__RawSample *sample = proto_new(&push__v1__raw_sample__descriptor, arena, st);
    bool ok = sample && (series->samples = arena_new(arena, Push__V1__RawSample *, st)) &&
              pprof_write(profile, &plain, st) && gzip_compress(buf_view(&plain), 1, &packed, st) &&
              (sample->raw_profile.data = (uint8_t *)arena_text(arena, buf_view(&packed), st));
    if (ok) {
        sample->raw_profile.len = packed.len;
        series->samples[series->n_samples++] = sample;
    }
    buf_release(&plain);
    buf_release(&packed);
    return ok;
}

static bool send_as_pprof(struct upload *upload, struct status *st) {
    struct profile_list *profiles = &upload->file.profiles;
    Push__V1__PushRequest request = PUSH__V1__PUSH_REQUEST__INIT;
    request.series = arena_array(&upload->arena, profiles->len, sizeof *request.series, st);
    if (!request.series)
        return false;
    for (size_t i = 0; i < profiles->len; i++) {
        if (!profiles->at[i]->samples.len && profiles->at[i]->dropped_samples)
            continue; /* it would pass for a measurement of zero */
        Push__V1__RawProfileSeries *series =
            proto_new(&push__v1__raw_profile_series__descriptor, &upload->arena, st);
        if (!series || !set_labels(upload, profiles->at[i], series, st) ||
            !set_profile(upload, profiles->at[i], series, st))
            return false;
        request.series[request.n_series++] = series;
    }
    return client_call(upload->client, "/push.v1.PusherService/Push", &request,
                       &push__v1__push_response__descriptor, &upload->arena, st);
}

/* /ingest's `name`, which has no quoting. The service stands before the braces if it can, as
 * whatever else stands there becomes a label, `app_name`. For speedscope, what follows a dot there
 * could be taken for the type. */
static bool write_name(const struct format *format, struct labels labels, struct buf *out,
                       struct status *st) {
    struct str service = labels_get(labels, STR(LABEL_SERVICE));
    bool in_front = str_is_word(service, APP_NAME_PUNCTUATION) &&
                    !(format == &format_speedscope && str_contains(service, STR(".")));
    buf_str(out, in_front ? service : STR("file"));
    buf_byte(out, '{');
    for (size_t i = 0; i < labels.len; i++) {
        struct label label = labels.at[i];
        if (in_front && str_is(label.name, LABEL_SERVICE))
            continue;
        if (str_has_prefix(label.name, STR("__")) || str_contains(label.value, STR(",")) ||
            str_contains(label.value, STR("}")) || str_trim(label.value).len != label.value.len)
            return status_fail(
                st, STATUS_INVALID_ARGUMENT,
                "the label %.*s cannot be sent with this format: a name cannot "
                "begin with __, nor a value hold , or } or begin or end with a space",
                STR_ARG(label.name));
        buf_str(out, label.name);
        buf_byte(out, '=');
        buf_str(out, label.value);
        buf_byte(out, ',');
    }
    buf_byte(out, '}');
    return buf_ok(out, st);
}

static bool send_as_it_is(struct upload *upload, struct status *st) {
    struct labeling labels = {0};
    struct buf name = {0}, target = {0}, reply = {0};
    bool ok = gather_labels(upload, NULL, &labels, st) &&
              write_name(upload->file.format, (struct labels){labels.at, labels.len}, &name, st);
    buf_printf(&target, "/ingest?format=auto&retime=true&from=%019" PRId64 "&name=",
               timeline_of(&upload->file.profiles).start);
    percent_encode(&target, buf_view(&name));
    const char *path = buf_terminated(&target);
    ok = ok && buf_ok(&target, st) &&
         client_send(upload->client, path, "application/octet-stream", buf_view(&upload->bytes),
                     &reply, st);
    vec_release(&labels);
    buf_release(&name);
    buf_release(&target);
    buf_release(&reply);
    return ok;
}

static bool has_negative_values(const struct profile *profile) {
    for (size_t i = 0; i < profile->values.len; i++)
        if (profile->values.at[i] < 0)
            return true;
    return false;
}

/* Ingests a copy of the file into a store in memory. */
static bool rehearse(const struct upload *upload, struct ingest_report *report, struct status *st) {
    struct format_result copy = {0};
    struct ingester ingester = {
        .store = store_open(&(struct store_options){.writes = true, .manual = true}, st),
        .for_files = true};
    bool ok =
        ingester.store &&
        format_read(buf_view(&upload->bytes), &(struct format_options){0}, &copy, st) &&
        ingest_file(&ingester, (struct ingest_file_place){STR("file"), .service = STR("file")},
                    NULL, &copy, report, st);
    format_result_release(&copy);
    store_close(ingester.store);
    return ok;
}

/* Tells the user what the server will drop, as the reply to Push has no place for it. If there are
 * negative values, only ingest can say which are left once equal samples are added up. */
static bool check_drops(const struct upload *upload, struct status *st) {
    const struct profile_list *profiles = &upload->file.profiles;
    struct ingest_report report = {0};
    bool negative = false;
    for (size_t i = 0; i < profiles->len; i++) {
        negative = negative || has_negative_values(profiles->at[i]);
        report.samples += profiles->at[i]->samples.len;
        report.dropped_bad_location += profiles->at[i]->dropped_samples;
    }
    if (negative)
        report = (struct ingest_report){0};
    if (!ingest_file_check(&upload->file, st) || (negative && !rehearse(upload, &report, st)))
        return false;
    if (ingest_report_is_loss(&report))
        return ingest_report_refuse(&report, st);
    operand_tell_report(&report);
    return true;
}

/* A URL is one process, whose totals must not be taken for those of the service's others. */
static bool set_instance(struct upload *upload, struct status *st) {
    struct fetch_url url;
    if (!web_url_of(upload->path, &url))
        return true;
    upload->instance =
        arena_printf(&upload->arena, st, "%.*s:%u", (int)url.host.len, url.host.ptr, url.port);
    return upload->instance;
}

/* Call it before the profile is moved in time. The server needs the recorded time to tell a profile
 * that arrives late from the first one after a restart. */
static bool set_delta(struct upload *upload, bool to_fornax, struct status *st) {
    const struct profile_list *profiles = &upload->file.profiles;
    bool is_godeltaprof =
        upload->instance && str_contains(str_from(upload->path), STR("/pprof/delta_"));
    if (upload->settings->as_is || is_godeltaprof)
        upload->delta = "false";
    if (upload->delta || !to_fornax || profiles->len != 1 || !totals_are_in(profiles->at[0]))
        return true;
    int64_t recorded = profiles->at[0]->foreign_clock ? 0 : profiles->at[0]->time;
    upload->delta = arena_printf(&upload->arena, st, PUSHED_RECORDED "%" PRId64, recorded);
    return upload->delta;
}

static bool send_file(struct upload *upload, bool to_fornax, int64_t end, struct status *st) {
    struct profile_list *profiles = &upload->file.profiles;
    bool timed = false, as_it_is = to_fornax && !upload->settings->name;
    for (size_t i = 0; i < profiles->len; i++) {
        const struct profile *profile = profiles->at[i];
        /* A server finds an uploaded debug file only by its ID. The formats that go as they are
         * have no mappings, so no ID is lost that way. */
        if (upload->folders && !build_check_add_ids(upload->folders, profiles->at[i], st))
            return false;
        timed = timed || profile->offsets.len;
        if (!upload->settings->service && ingest_file_names_service(profile))
            as_it_is = false; /* /ingest would put all its services under one name */
        if (upload->settings->keep_time && (profile->foreign_clock || profile->time <= 0))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "--keep-time cannot be applied, as it does not say when it was "
                               "recorded");
    }
    if (!set_instance(upload, st) || !set_delta(upload, to_fornax, st))
        return false;
    if (!upload->settings->keep_time)
        timeline_end_at(profiles, end);
    operand_tell_notes(upload->path, &upload->file.notes);
    if (!check_drops(upload, st))
        return false;
    if (timed && !as_it_is)
        command_note("%s: it is sent as pprof, so the times of single samples are lost",
                     operand_name(upload->path));
    return timed && as_it_is ? send_as_it_is(upload, st) : send_as_pprof(upload, st);
}

static int64_t whole_milliseconds_now(void) {
    return clock_unix() / CLOCK_MILLISECOND * CLOCK_MILLISECOND;
}

static bool run(const void *arg, const struct flag_list *paths, struct status *st) {
    const struct settings *s = arg;
    struct remote remote = {0};
    struct folders *folders = NULL;
    bool ok = remote_open(&remote, &s->remote, st);
    if (ok && s->symbols.len)
        ok = (folders = folders_open(s->symbols.at, s->symbols.len, false, st)) != NULL;
    /* Queries count in milliseconds. Two files never end together, or one could pass for a retry.
     */
    int64_t end = whole_milliseconds_now();
    for (size_t i = 0; ok && i < paths->len; i++) {
        struct upload upload = {
            .settings = s, .path = paths->at[i], .client = remote.client, .folders = folders};
        ok = operand_read_whole(upload.path, &upload.bytes, &upload.file, st);
        if (web_is_url(upload.path)) /* which may have recorded for a while */
            end = whole_milliseconds_now();
        ok = ok && (send_file(&upload, remote.is_fornax, end - (int64_t)i, st) ||
                    status_wrap(st, "%s", operand_name(upload.path)));
        if (!ok && i)
            command_note("the first %zu of %zu files were pushed", i, paths->len);
        buf_release(&upload.bytes);
        format_result_release(&upload.file);
        arena_release(&upload.arena);
    }
    folders_close(folders);
    remote_close(&remote);
    return ok;
}

const struct command command_push = {
    .name = "push",
    .summary = "Send profile files to a server, fornax or Pyroscope",
    .description = "It takes every format that convert does, and URLs too. Each file is stored "
                   "whole or not at "
                   "all, and the first failure stops the rest. With --keep-time, fornax counts a "
                   "file once however often it is pushed, so the command can be run again.\n"
                   "Of a profile that counts from the start of its process, such as Go's "
                   "allocations, fornax stores the increase since the last push.",
    .examples =
        (const struct example[]){
            {"A profile of one release", "fornax push cpu.pb.gz --service api --label version=1.5"},
            {"The heap of a running Go program",
             "fornax push http://127.0.0.1:6060/debug/pprof/heap --service api"},
            {"Load history", "fornax push archive/*.pb.gz --service api --keep-time"},
            {0},
        },
    .arguments = "FILE...",
    .least_arguments = 1,
    .most_arguments = ANY_NUMBER,
    .groups = (const struct flag_group[]){{.title = "Profiles", .flags = flags},
                                          REMOTE_FLAGS(remote),
                                          {0}},
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run,
};
