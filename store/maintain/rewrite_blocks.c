#include "store/maintain/rewrite.h"

static int compare_slices(const void *left, const void *right) {
    const struct slice *a = left, *b = right;
    int order = str_compare(a->tenant, b->tenant);
    return order ? order : str_compare(a->service, b->service);
}

void slices_sort(struct slices *slices) {
    vec_sort(slices->at, slices->len, sizeof *slices->at, compare_slices);
}

static bool leave_out(struct picked *picked, const struct selection *without, uint64_t *left_out,
                      struct status *st) {
    bool *dropped = mem_array(picked->rows.len, sizeof *dropped, st);
    if (!dropped)
        return false;
    for (size_t s = 0; s < picked->series.len; s++) {
        const struct picked_series *series = &picked->series.at[s];
        if (!selector_accepts(without->selector, series->labels))
            continue;
        for (size_t i = series->first; i < series->first + series->count; i++) {
            dropped[i] = time_range_has((struct time_range){without->start, without->end},
                                        picked->rows.at[i].time);
            *left_out += dropped[i];
        }
    }
    picked_drop(picked, dropped);
    mem_free(dropped);
    return true;
}

static bool rewrite_service(struct store *store, struct block_writer *writer,
                            const struct slice *slices, size_t count,
                            const struct selection *without, uint64_t *left_out,
                            struct status *st) {
    struct rewrite_source *sources = mem_array(count, sizeof *sources, st);
    if (!sources)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        sources[i].slice = &slices[i];
        ok = slice_pick(&slices[i], &select_everything, true, &sources[i].picked, st) &&
             (!without || leave_out(&sources[i].picked, without, left_out, st));
    }
    int64_t day = day_of(slices->block.meta->times.min);
    ok = ok && rewrite_part(writer, sources, count, day, &store->closing, st);
    for (size_t i = 0; i < count; i++) {
        picked_release(&sources[i].picked);
        block_forget_sections(&slices[i].block);
    }
    mem_free(sources);
    return ok;
}

bool rewrite_blocks(struct store *store, const struct block_meta *blocks, size_t count,
                    const struct selection *without, struct block_metas *out, uint64_t *left_out,
                    struct status *st) {
    struct slices slices = {0};
    int64_t created = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        created = blocks[i].created > created ? blocks[i].created : created;
        ok = slices_of_block(store, &blocks[i], &select_everything, TIME_RANGE_ALL, &slices, st);
    }
    slices_sort(&slices);
    struct block_writer writer;
    block_writer_init(&writer, store->options.bucket, blocks->tenant, created);
    for (size_t first = 0, end = 0; ok && first < slices.len; first = end) {
        while (end < slices.len && compare_slices(&slices.at[first], &slices.at[end]) == 0)
            end++;
        ok = rewrite_service(store, &writer, &slices.at[first], end - first, without, left_out, st);
    }
    ok = ok && block_writer_finish(&writer, out, st);
    block_writer_release(&writer);
    slices_release(&slices);
    return ok;
}
