/* docs/storage-format.md has the layout. */
#include "store/encoding/frame.h"
#include "store/head/head_index.h"

static uint32_t recap_start(uint32_t group) {
    return (group - 1) / RECAP_GROUPS * RECAP_GROUPS + 1;
}

/* Rows are not admitted in the order in which they were staged. */
static void note_run(const struct head_run *run, uint32_t group) {
    struct head_part *part = run->part;
    if (part->recap.last_group < recap_start(group))
        part->recap = (struct head_recap){.mark = part->written, .first_row = run->first};
    if (part->recap.first_row > run->first)
        part->recap.first_row = run->first;
    part->recap.last_group = group;
}

struct encoder {
    uint32_t first, group;
    struct buf runs, symbols, columns;
    struct buf *data;
    struct time_range *times;
};

static bool takes_row(const struct encoder *e, const struct head_row *row) {
    return row->group >= e->first && row->group <= e->group;
}

/* With the part's lock held. */
static void encode_tables(struct encoder *e, struct head_part *part) {
    struct head_mark since = e->first < e->group ? part->recap.mark : part->written;
    part->written = (struct head_mark){symdb_mark(part->db), series_count(&part->series)};
    if (memcmp(&since.symbols, &part->written.symbols, sizeof since.symbols) != 0)
        symdb_encode(part->db, since.symbols, &e->symbols);
    buf_sized(&e->runs, part->tenant);
    buf_sized(&e->runs, part->service);
    buf_varints(&e->runs, part->db->nodes.len, since.series);
    series_encode(&part->series, since.series, &e->runs);
}

/* With the part's lock held. */
static void encode_rows(struct encoder *e, const struct head_part *part) {
    size_t count = 0;
    for (size_t i = part->recap.first_row; i < part->rows.len; i++)
        count += takes_row(e, &part->rows.at[i]);
    buf_varint(&e->runs, count);
    int64_t previous = 0;
    for (size_t i = part->recap.first_row; i < part->rows.len; i++) {
        const struct head_row *row = &part->rows.at[i];
        if (!takes_row(e, row))
            continue;
        row_encode(&row->row, previous, &e->runs);
        buf_add(&e->runs, &row->id, sizeof row->id);
        buf_add(&e->columns, row->row.column.bytes,
                (size_t)row->row.column.size + row->row.span_size);
        previous = row->row.time;
        time_range_add(e->times, (struct time_range){previous, previous});
    }
}

static void encode_piece(struct str bytes, struct buf *out) {
    buf_varint(out, bytes.len);
    if (bytes.len)
        buf_u64le(out, hash_checksum(bytes));
}

static bool encode_part(struct encoder *e, struct head_part *part, struct status *st) {
    e->symbols.len = e->columns.len = 0;
    pthread_rwlock_rdlock(&part->lock);
    encode_tables(e, part);
    encode_rows(e, part);
    pthread_rwlock_unlock(&part->lock);

    size_t start = e->data->len;
    if (!buf_ok(&e->symbols, st) || !buf_ok(&e->columns, st) ||
        (e->symbols.len && !frame_compress(&e->symbols, e->data, st)))
        return false;
    encode_piece(str_slice(buf_view(e->data), start, e->data->len), &e->runs);
    encode_piece(buf_view(&e->columns), &e->runs);
    buf_str(e->data, buf_view(&e->columns));
    return buf_ok(e->data, st);
}

/* What comes before the runs is known only now. It is moved in front of them, as a copy of them
 * would double the memory of a push with many series. */
static bool encode_index(struct encoder *e, struct buf *out, struct status *st) {
    struct buf front = {0};
    buf_varint(&front, e->first);
    encode_piece(buf_view(e->data), &front);
    size_t size = e->runs.len;
    buf_str(&e->runs, buf_view(&front));
    bool ok = buf_ok(&front, st) && buf_ok(&e->runs, st);
    if (ok) {
        memmove(e->runs.ptr + front.len, e->runs.ptr, size);
        memcpy(e->runs.ptr, front.ptr, front.len);
    }
    buf_release(&front);
    return ok && frame_compress(&e->runs, out, st);
}

bool head_index_write(struct head *head, const struct head_runs *runs, bool as_recap,
                      struct buf *index, struct buf *data, struct time_range *times,
                      struct status *st) {
    uint32_t group = head->visible + 1;
    struct encoder e = {as_recap ? recap_start(group) : group, group, .data = data, .times = times};
    for (size_t i = 0; i < runs->len; i++)
        note_run(&runs->at[i], group);
    bool ok = true;
    struct head_part *part;
    for (size_t i = 0; ok && (part = head_part_at(head, i)) != NULL; i++)
        if (part->recap.last_group >= e.first)
            ok = encode_part(&e, part, st);
    buf_release(&e.symbols);
    buf_release(&e.columns);
    if (ok)
        ok = encode_index(&e, index, st);
    buf_release(&e.runs);
    return ok;
}
