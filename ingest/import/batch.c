#include "ingest/import/batch.h"

#include "pkg/base/size.h"

enum { MOST_TRIES = 3 };

static const void *keep(struct arena *arena, const void *items, size_t bytes, struct status *st) {
    void *copy = arena_bytes(arena, bytes, st);
    return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

static bool keep_labels(struct import_batch *b, struct labels labels, struct labels *out,
                        struct status *st) {
    if (b->rows.len && !labels_compare(b->rows.at[b->rows.len - 1].labels, labels)) {
        *out = b->rows.at[b->rows.len - 1].labels;
        return true;
    }
    return labels_copy(labels, &b->bytes, out, st);
}

/* In a head, a row takes more than it does here. */
static bool write_if_full(struct import_batch *b, struct status *st) {
    enum { BYTES_PER_ROW = 1024 };
    return b->bytes.size + b->symbol_bytes + b->rows.len * BYTES_PER_ROW < b->most_bytes ||
           import_batch_write(b, st);
}

bool import_batch_add(struct import_batch *b, const struct pyroscope_row *row, struct hash128 id,
                      struct status *st) {
    size_t n = row->count;
    struct store_copied_row copy = {
        .time = row->time, .duration = row->duration, .id = id, .count = n};
    return keep_labels(b, row->labels, &copy.labels, st) &&
           (copy.stacks = keep(&b->bytes, row->stacks, n * sizeof *row->stacks, st)) &&
           (copy.values = keep(&b->bytes, row->values, n * sizeof *row->values, st)) &&
           (!row->spans ||
            (copy.spans = keep(&b->bytes, row->spans, n * sizeof *row->spans, st))) &&
           vec_push(&b->rows, copy, st) && write_if_full(b, st);
}

bool import_batch_end_slice(struct import_batch *b, struct status *st) {
    if (!vec_push(&b->parts, ((struct batch_part){b->symbols, b->rows.len}), st))
        return false;
    b->symbol_bytes += symdb_size(b->symbols.db);
    b->symbols = (struct symdb_ref){0};
    return write_if_full(b, st);
}

static bool write_once(const struct import_batch *b, size_t first, size_t end, struct status *st) {
    VEC(struct store_copy) copies = {0};
    bool ok = true;
    for (size_t i = 0; ok && first < end; i++) {
        struct batch_part part =
            i < b->parts.len ? b->parts.at[i] : (struct batch_part){b->symbols, b->rows.len};
        size_t until = size_min(part.end, end);
        if (until <= first)
            continue;
        struct store_copy copy = {part.symbols.db, b->rows.at + first, until - first};
        ok = vec_push(&copies, copy, st);
        first = until;
    }
    ok = ok && store_write_copies(b->job->store, b->tenant, copies.at, copies.len, st);
    vec_release(&copies);
    return ok;
}

/* After a failure that will pass, such as a wait for sealing or a lack of memory, it seals and
 * tries again, as a client would send a push again. */
static bool write_patiently(const struct import_batch *b, size_t first, size_t end,
                            struct status *st) {
    for (int tries = 1; !write_once(b, first, end, st); tries++)
        if ((st->code != STATUS_UNAVAILABLE && st->code != STATUS_RESOURCE_EXHAUSTED) ||
            tries == MOST_TRIES || !store_seal_own(b->job->store, &(struct status){0}))
            return false;
    struct import_job *job = b->job;
    pthread_mutex_lock(&job->lock);
    job->written += end - first;
    for (size_t i = first; i < end; i++)
        job->unmerged += b->rows.at[i].count;
    pthread_mutex_unlock(&job->lock);
    return true;
}

static bool note_refusal(const struct import_batch *b, size_t row, struct status *st) {
    struct str service = labels_get(b->rows.at[row].labels, STR(LABEL_SERVICE));
    return import_note_left_out(b->job, b->tenant, service, st);
}

/* What the store refuses is tried in halves. */
static bool write_rows(const struct import_batch *b, struct status *st) {
    for (size_t first = 0, most = b->rows.len; first < b->rows.len;) {
        size_t count = size_min(most, b->rows.len - first);
        if (write_patiently(b, first, first + count, st)) {
            first += count;
            most = 2 * count;
            continue;
        }
        bool is_refused = st->code == STATUS_OUT_OF_RANGE || st->code == STATUS_INVALID_ARGUMENT;
        if (count > 1 && (is_refused || st->code == STATUS_RESOURCE_EXHAUSTED))
            most = count / 2;
        else if (!is_refused || !note_refusal(b, first++, st))
            return status_wrap(st, "writing to the store");
    }
    return true;
}

static void empty(struct import_batch *b) {
    for (size_t i = 0; i < b->parts.len; i++)
        symdb_ref_release(&b->parts.at[i].symbols);
    b->parts.len = b->rows.len = b->symbol_bytes = 0;
    arena_release(&b->bytes);
}

bool import_batch_write(struct import_batch *b, struct status *st) {
    bool ok = write_rows(b, st);
    empty(b);
    return ok;
}

void import_batch_release(struct import_batch *b) {
    empty(b);
    symdb_ref_release(&b->symbols);
    vec_release(&b->parts);
    vec_release(&b->rows);
}
