/* docs/storage-format.md has the layout. */
#include "store/encoding/frame.h"
#include "store/head/head_index.h"

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its index is malformed");
}

/* Pieces lie one after the other, the next at `*offset`. */
static bool decode_piece(struct cursor *in, int64_t *offset, struct extent *out) {
    *out = (struct extent){.offset = *offset};
    if (!cursor_size(in, &out->size) || out->size > UINT32_MAX - *offset)
        return false;
    *offset += out->size;
    return !out->size || cursor_u64le(in, &out->checksum);
}

bool head_index_open(struct head_index *index, struct str frame, uint32_t group, int64_t end,
                     struct status *st) {
    *index = (struct head_index){.group = group};
    if (!frame_expand(frame, &index->bytes, st))
        return false;
    index->runs = cursor_over(buf_view(&index->bytes));
    if (!cursor_below(&index->runs, UINT32_MAX, &index->first) ||
        !decode_piece(&index->runs, &end, &index->data))
        return malformed(st);
    bool is_recap = group % RECAP_GROUPS == 0 && index->first == group - (RECAP_GROUPS - 1);
    return is_recap || index->first == group || malformed(st);
}

void head_index_release(struct head_index *index) {
    buf_release(&index->bytes);
}

struct replay {
    struct head_index *index;
    int64_t offset; /* of the next piece */
    VEC(struct head_row) rows;
};

static bool decode_rows(struct replay *r, const struct head_part *part, struct head_piece *piece,
                        struct status *st) {
    struct cursor *in = &r->index->runs;
    uint32_t count;
    if (!cursor_count(in, &count))
        return malformed(st);
    int64_t size = 0;
    r->rows.len = 0;
    for (struct head_row row = {.group = piece->group, .stacks = piece->stacks}; count--;) {
        if (!row_decode(in, series_count(&part->series), row.row.time, &row.row) ||
            !cursor_copy(in, &row.id, sizeof row.id) || size > UINT32_MAX)
            return malformed(st);
        row.row.column.page = piece->page;
        row.row.column.offset = (uint32_t)size;
        size += (int64_t)row.row.column.size + row.row.span_size;
        time_range_add(&piece->times, (struct time_range){row.row.time, row.row.time});
        if (!vec_push(&r->rows, row, st))
            return false;
    }
    if (!decode_piece(in, &r->offset, &piece->symbols) ||
        !decode_piece(in, &r->offset, &piece->columns) || piece->columns.size != size ||
        r->offset > r->index->data.offset + r->index->data.size)
        return malformed(st);
    return true;
}

/* A row that came with an earlier group stays in that group, and is from now on read from here. */
static bool add_rows(const struct replay *r, struct head_part *part, struct status *st) {
    for (size_t i = 0; i < r->rows.len; i++) {
        const struct head_row *row = &r->rows.at[i];
        struct head_row *known = head_find_row(part, row->row.series, row->row.time, &row->id);
        if (known && known->group >= r->index->first)
            known->row = row->row;
        else if (!head_add_row(part, *row, 0, st))
            return false;
    }
    return true;
}

static bool replay_run(struct replay *r, struct head_part *part, struct status *st) {
    struct cursor *in = &r->index->runs;
    struct head_piece piece = {
        .group = r->index->group, .page = (uint32_t)part->pages.len, .times = TIME_RANGE_EMPTY};
    const struct head_piece *last =
        part->pieces.len ? &part->pieces.at[part->pieces.len - 1] : NULL;
    uint32_t first_series;
    if (!cursor_below(in, INT32_MAX, &piece.stacks) || piece.stacks < (last ? last->stacks : 1) ||
        (last && last->group == piece.group) || !cursor_below(in, UINT32_MAX, &first_series))
        return malformed(st);
    if (!series_decode(&part->series, first_series, in, st) || !decode_rows(r, part, &piece, st) ||
        !vec_reserve(&part->pieces, 1, st) || !vec_reserve(&part->page_groups, 1, st) ||
        !vec_push(&part->pages, piece.columns, st))
        return false;
    part->page_groups.at[part->page_groups.len++] = piece.group;
    while (part->pieces.len && part->pieces.at[part->pieces.len - 1].group >= r->index->first)
        part->pieces.len--;
    part->pieces.at[part->pieces.len++] = piece;
    return add_rows(r, part, st);
}

static bool want(const struct head *head, uint32_t group, struct extent extent, struct pieces *out,
                 struct status *st) {
    return !extent.size ||
           vec_push(out, ((struct piece){.id = head->id, .group = group, .extent = extent}), st);
}

static bool replay_part(struct replay *r, struct head *head, struct pieces *pieces,
                        struct status *st) {
    struct str tenant, service;
    if (!cursor_sized(&r->index->runs, &tenant) || !cursor_sized(&r->index->runs, &service))
        return malformed(st);
    struct head_part *part = head_lock_part(head, tenant, service, st);
    if (!part)
        return false;
    bool ok = replay_run(r, part, st);
    if (ok) {
        const struct head_piece *piece = &part->pieces.at[part->pieces.len - 1];
        ok = want(head, piece->group, piece->symbols, pieces, st) &&
             want(head, piece->group, piece->columns, pieces, st);
    }
    head_unlock_part(head, part);
    return ok;
}

bool head_index_replay(struct head_index *index, struct head *head, struct pieces *pieces,
                       struct status *st) {
    struct replay r = {.index = index, .offset = index->data.offset};
    bool ok = true;
    head->is_indexed = true;
    while (ok && index->runs.left)
        ok = replay_part(&r, head, pieces, st);
    vec_release(&r.rows);
    if (ok)
        head->visible = index->group;
    return ok;
}

bool head_index_want_symbols(const struct head *head, const struct head_part *part, uint32_t stacks,
                             struct pieces *out, struct status *st) {
    for (size_t i = 0; i < part->pieces.len; i++) {
        const struct head_piece *piece = &part->pieces.at[i];
        if (!want(head, piece->group, piece->symbols, out, st))
            return false;
        if (piece->stacks >= stacks)
            break;
    }
    return true;
}

bool head_index_want_samples(const struct head *head, const struct head_part *part,
                             struct time_range times, struct pieces *out, struct status *st) {
    for (size_t i = 0; i < part->pieces.len; i++) {
        const struct head_piece *piece = &part->pieces.at[i];
        if (time_range_meets(piece->times, times) &&
            !want(head, piece->group, piece->columns, out, st))
            return false;
    }
    return true;
}

static bool decode_symbols(struct fetcher fetcher, const struct pieces *pieces, struct symdb *db,
                           struct status *st) {
    struct buf plain = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < pieces->len; i++) {
        ok = frame_expand(piece_view(&pieces->at[i]), &plain, st);
        struct cursor in = cursor_over(buf_view(&plain));
        if (!ok || !symdb_decode(db, &in, st))
            ok = fetch_blame(fetcher, &pieces->at[i], st);
    }
    buf_release(&plain);
    return ok;
}

struct symdb *head_index_symbols(struct fetcher fetcher, const struct head *head,
                                 struct head_part *part, uint32_t stacks, struct status *st) {
    struct pieces pieces = {0};
    struct symdb *db = symdb_new(st);
    pthread_rwlock_rdlock(&part->lock);
    bool ok = db && head_index_want_symbols(head, part, stacks, &pieces, st);
    pthread_rwlock_unlock(&part->lock);
    if (ok)
        ok = fetch_pieces(fetcher, pieces.at, pieces.len, true, st) &&
             decode_symbols(fetcher, &pieces, db, st);
    if (ok && db->nodes.len < stacks) {
        status_set(st, STATUS_DATA_LOSS, "its symbols disagree with its index");
        ok = fetch_blame(fetcher, &(struct piece){.id = head->id, .group = head->visible}, st);
    }
    pieces_unpin(pieces.at, pieces.len);
    vec_release(&pieces);
    if (ok)
        return db;
    symdb_free(db);
    return NULL;
}
