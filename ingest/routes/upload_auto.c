/* format=auto: any file that `fornax convert` reads. */
#include "ingest/file.h"
#include "ingest/routes/multipart.h"
#include "ingest/routes/upload.h"
#include "pkg/codec/json.h"
#include "pkg/model/timeline.h"

enum { DROPS_ROOM = 512 }; /* bytes, for the notes of ingest_report_write_drops */

static bool has_counts(const struct profile *profile) {
    return str_is(profile_str(profile, profile->types.at[0].unit), "count");
}

/* Whether Pyroscope takes such a body, and so has profile types for it. It has none for folded text
 * with fractions or several columns. */
static bool has_pyroscope_types(const struct format_result *read) {
    if (read->format == &format_speedscope || read->format == &format_tree)
        return true;
    const struct profile *profile = read->profiles.len ? read->profiles.at[0] : NULL;
    return read->format == &format_folded && profile && profile->types.len == 1 &&
           str_is(profile_str(profile, profile->types.at[0].type), "samples") &&
           has_counts(profile);
}

/* A bare number may be samples, bytes or nanoseconds, so only the request can give it a unit. */
static bool is_typed_by_suffix(const struct upload *u) {
    const struct format_result *read = &u->batch.read;
    if (!has_pyroscope_types(read))
        return false;
    for (size_t i = 0; i < read->profiles.len; i++)
        if (has_counts(read->profiles.at[i]))
            return u->has_rate || upload_names_type(u);
    return true;
}

static void place_in_time(struct upload *u) {
    struct profile_list *profiles = &u->batch.read.profiles;
    bool moves = u->retime || (u->batch.read.format == &format_jfr && u->has_from);
    for (size_t i = 0; i < profiles->len; i++)
        moves |= !upload_is_dated(profiles->at[i]);
    if (moves && u->has_from)
        timeline_start_at(profiles, u->from);
    else if (moves)
        timeline_end_at(profiles, u->until);
}

bool upload_read_any(struct upload *upload, struct status *st) {
    struct format_result *read = &upload->batch.read;
    struct format_options options = {.max_bytes = upload->batch.ingester->limits.profile_bytes,
                                     .sample_period = upload->has_rate ? upload->period : 0};
    struct multipart_file file = {.name = "profile"};
    if (!multipart_detect(upload->content_type))
        file.content = upload->body;
    else if (!multipart_read(upload->content_type, upload->body, &file, 1, st))
        return false;
    batch_digest(&upload->batch, file.content);
    if (!format_read(file.content, &options, read, st))
        return false;
    if (is_typed_by_suffix(upload)) {
        if (read->profiles.len != 1 || upload_total_fits(upload, read->profiles.at[0])) {
            upload->from = upload->has_from ? upload->from : upload->until;
            return upload_type_stacks(upload, st);
        }
        buf_text(&read->notes, "the values are too large to be samples of time, so they are stored "
                               "as they are\n");
    }
    upload->batch.may_be_cumulative |= !upload->has_cumulative;
    if (read->profiles.len && upload_is_dated(read->profiles.at[0]))
        upload->batch.recorded = read->profiles.at[0]->time;
    place_in_time(upload);
    return ingest_file_spell(read, st) && buf_ok(&read->notes, st);
}

static bool write_types(const struct format_result *read, struct buf *out, struct status *st) {
    struct strtab ids = {0};
    bool ok = ingest_file_used_types(read, &ids, st);
    for (size_t i = 0; i < ids.len; i++) {
        buf_text(out, i ? "," : "");
        json_write_string(out, ids.at[i]);
    }
    strtab_release(&ids);
    return ok;
}

static void write_notes(struct str notes, struct buf *out) {
    for (struct str line; notes.len;) {
        str_cut(notes, '\n', &line, &notes);
        json_write_string(out, line);
        buf_text(out, notes.len ? "," : "");
    }
}

bool upload_describe(struct upload *upload, struct str service, struct buf *out,
                     struct status *st) {
    const struct format_result *read = &upload->batch.read;
    struct timeline timeline = timeline_of(&read->profiles);
    buf_printf(out, "{\"format\":\"%s\",\"service\":", read->format->name);
    json_write_string(out, service);
    buf_text(out, ",\"profileTypes\":[");
    if (!write_types(read, out, st))
        return false;
    buf_text(out, "],\"start\":");
    buf_i64(out, timeline.start / CLOCK_MILLISECOND);
    buf_text(out, ",\"end\":");
    buf_i64(out, timeline.end / CLOCK_MILLISECOND + 1);
    buf_text(out, ",\"notes\":[");
    write_notes(buf_view(&read->notes), out);
    (void)buf_reserve(&upload->batch.read.notes, DROPS_ROOM);
    (void)buf_reserve(out, DROPS_ROOM);
    return buf_ok(&read->notes, st) && buf_ok(out, st);
}

void upload_end_description(struct upload *upload, struct buf *out) {
    struct buf *notes = &upload->batch.read.notes;
    bool had_notes = notes->len;
    notes->len = 0;
    ingest_report_write_drops(&upload->batch.report, notes);
    buf_text(out, had_notes && notes->len ? "," : "");
    write_notes(buf_view(notes), out);
    buf_text(out, "]}\n");
}
