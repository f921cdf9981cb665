/* The answers that need no samples. */
#include "store/read/answers.h"

bool partition_series(const struct slice *slice, const struct scan *scan,
                      const struct series_visitor *visitor, struct status *st) {
    struct picked picked = {0};
    bool ok = partition_pick(partition_of(slice), scan->selection, PICK_SERIES, &picked, st);
    for (size_t i = 0; ok && i < picked.series.len; i++)
        ok = visitor->visit(visitor->arg, picked.series.at[i].labels, st);
    picked_release(&picked);
    return ok;
}

bool partition_usage(const struct slice *slice, const struct scan *scan, struct slice_usage *out,
                     struct status *st) {
    const struct partition *partition = partition_of(slice);
    struct picked picked = {0};
    struct columns plan = {0};
    bool ok = partition_pick(partition, scan->selection, PICK_ROWS, &picked, st) &&
              partition_plan(partition, scan->selection, NULL, &plan, st);
    *out = (struct slice_usage){.series = picked.series.len,
                                .profiles = picked.rows.len,
                                .index_bytes = partition->index_bytes,
                                .symbol_bytes = partition->symbol_bytes};
    for (size_t i = 0; i < picked.rows.len; i++) {
        const struct row *row = &picked.rows.at[i];
        out->samples += row->column.count;
        out->profile_bytes += (uint64_t)row->column.size + row->span_size;
    }
    out->entries = columns_entries(&plan);
    picked_release(&picked);
    columns_release(&plan);
    return ok;
}
