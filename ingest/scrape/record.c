/* A record is its version, holder, serial and patience as u64. For each cumulative kind follow a
 * history, and the pending pprof after its length as a varint. */
#include "ingest/scrape/record.h"

enum { VERSION = 1 };

static bool damaged(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its record is damaged");
}

bool lease_read(struct str bytes, struct lease *out, struct status *st) {
    struct cursor c = cursor_over(bytes);
    uint64_t version, patience;
    if (!cursor_u64le(&c, &version))
        return damaged(st);
    if (version != VERSION)
        return status_fail(st, STATUS_FAILED_PRECONDITION, "a later release wrote its record");
    if (!cursor_u64le(&c, &out->holder) || !cursor_u64le(&c, &out->serial) ||
        !cursor_u64le(&c, &patience) || patience > INT64_MAX)
        return damaged(st);
    out->patience = (int64_t)patience;
    return true;
}

bool record_read(struct str bytes, struct record *out, struct status *st) {
    if (!lease_read(bytes, &out->lease, st))
        return false;
    struct cursor c = cursor_over(str_slice(bytes, LEASE_SIZE, bytes.len));
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        struct str pending;
        if (!history_read(&c, &out->histories[kind], st))
            return false;
        if (!cursor_sized(&c, &pending))
            return damaged(st);
        buf_str(&out->pending[kind], pending);
        if (!buf_ok(&out->pending[kind], st))
            return false;
    }
    return true;
}

void record_write(const struct record *record, struct buf *out) {
    buf_u64le(out, VERSION);
    buf_u64le(out, record->lease.holder);
    buf_u64le(out, record->lease.serial);
    buf_u64le(out, (uint64_t)record->lease.patience);
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        history_write(&record->histories[kind], out);
        buf_sized(out, buf_view(&record->pending[kind]));
    }
}

void record_release(struct record *record) {
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        history_release(&record->histories[kind]);
        buf_release(&record->pending[kind]);
    }
    record->lease = (struct lease){0};
}
