/* The payload of a plain group in the log: what a head gained. It is a list of runs, each with
 *
 *   tenant, service   with varint lengths
 *   new symbols       as in symdb/codec.c
 *   new series        as in series.h
 *   varint            the number of rows; then for each, the row as in row.h, the 16 bytes of its
 *                     profile's id, its column, and its spans */
#include "store/head/head.h"

enum { BYTES_PER_SPAN = 16 }; /* a guess, as only decoding them would tell their number */

/* With the part's lock held. */
static void encode_run(const struct head_run *run, struct buf *out, struct time_range *times) {
    struct head_part *part = run->part;
    size_t admitted = 0;
    for (uint32_t i = 0; i < run->count; i++)
        admitted += part->rows.at[run->first + i].group != HEAD_STAGED;
    buf_sized(out, part->tenant);
    buf_sized(out, part->service);
    symdb_encode(part->db, part->written.symbols, out);
    series_encode(&part->series, part->written.series, out);
    part->written = (struct head_mark){symdb_mark(part->db), series_count(&part->series)};
    buf_varint(out, admitted);
    int64_t previous = 0;
    for (uint32_t i = 0; i < run->count; i++) {
        const struct head_row *row = &part->rows.at[run->first + i];
        if (row->group == HEAD_STAGED)
            continue;
        row_encode(&row->row, previous, out);
        buf_add(out, &row->id, sizeof row->id);
        buf_add(out, row->row.column.bytes, (size_t)row->row.column.size + row->row.span_size);
        previous = row->row.time;
        time_range_add(times, (struct time_range){previous, previous});
    }
}

void head_encode(const struct head_runs *runs, struct buf *payload, struct time_range *times) {
    for (size_t i = 0; i < runs->len; i++) {
        pthread_rwlock_rdlock(&runs->at[i].part->lock);
        encode_run(&runs->at[i], payload, times);
        pthread_rwlock_unlock(&runs->at[i].part->lock);
    }
}

size_t head_admit(const struct head_run *run, uint32_t group) {
    struct head_part *part = run->part;
    size_t retries = 0;
    pthread_rwlock_wrlock(&part->lock);
    for (uint32_t i = 0; i < run->count; i++) {
        struct head_row *row = &part->rows.at[run->first + i];
        if (head_has_row(part, row->row.series, row->row.time, &row->id, group))
            retries++;
        else
            row->group = group;
    }
    pthread_rwlock_unlock(&part->lock);
    return retries;
}

void head_settle(const struct head_run *run, bool written) {
    struct head_part *part = run->part;
    if (written) {
        part->durable = part->written;
        return;
    }
    part->written = part->durable;
    pthread_rwlock_wrlock(&part->lock);
    for (uint32_t i = 0; i < run->count; i++)
        part->rows.at[run->first + i].group = HEAD_STAGED;
    pthread_rwlock_unlock(&part->lock);
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its rows are malformed");
}

static bool replay_series(struct head_part *part, struct cursor *in, struct status *st) {
    size_t left = in->left;
    bool ok = series_decode(&part->series, series_count(&part->series), in, st);
    part->content.label_text += left - in->left;
    return ok;
}

static bool replay_rows(struct head_part *part, struct cursor *in, uint32_t group,
                        struct status *st) {
    uint32_t count;
    if (!cursor_count(in, &count))
        return malformed(st);
    for (struct head_row row = {.group = group, .stacks = (uint32_t)part->db->nodes.len};
         count--;) {
        struct str bytes;
        if (!row_decode(in, series_count(&part->series), row.row.time, &row.row) ||
            !cursor_copy(in, &row.id, sizeof row.id) ||
            !cursor_bytes(in, (size_t)row.row.column.size + row.row.span_size, &bytes))
            return malformed(st);
        row.row.column.bytes = bytes.ptr;
        if (!head_add_row(part, row, row.row.span_size / BYTES_PER_SPAN, st))
            return false;
    }
    return true;
}

bool head_replay(struct head *head, struct str payload, struct status *st) {
    uint32_t group = head->visible + 1;
    for (struct cursor in = cursor_over(payload); in.left;) {
        struct str tenant, service;
        if (!cursor_sized(&in, &tenant) || !cursor_sized(&in, &service))
            return malformed(st);
        struct head_part *part = head_lock_part(head, tenant, service, st);
        if (!part)
            return false;
        bool ok = symdb_decode(part->db, &in, st) && replay_series(part, &in, st) &&
                  replay_rows(part, &in, group, st);
        head_unlock_part(head, part);
        if (!ok)
            return false;
    }
    head->visible = group;
    return true;
}
