#include "store/maintain/merge.h"

#include "store/maintain/rewrite.h"
#include "store/read/block_partition.h"

static bool leave_out(struct block_merge *merge, struct picked *picked, struct status *st) {
    const struct selection *without = merge->without;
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
            merge->left_out += dropped[i];
        }
    }
    picked_drop(picked, dropped);
    mem_free(dropped);
    return true;
}

static bool pick_source(struct block_merge *merge, const struct slice *slice,
                        struct rewrite_source *out, struct status *st) {
    out->partition = partition_of(slice);
    if (!partition_pick(out->partition, &select_everything, PICK_ROWS_AND_IDS, &out->picked, st))
        return false;
    return !merge->without || leave_out(merge, &out->picked, st);
}

static bool merge_service(struct block_merge *merge, struct block_writer *writer,
                          const struct slice *const *slices, size_t count, struct status *st) {
    struct rewrite_source *sources = mem_array(count, sizeof *sources, st);
    if (!sources)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = pick_source(merge, slices[i], &sources[i], st);
    if (ok)
        ok = rewrite_part(writer, sources, count, day_of(slices[0]->times.min), merge->cancel, st);
    for (size_t i = 0; i < count; i++) {
        picked_release(&sources[i].picked);
        block_forget_sections(block_of_slice(slices[i]));
    }
    mem_free(sources);
    return ok;
}

static bool merge_services(struct block_merge *merge, struct block_writer *writer,
                           struct slices *slices, struct status *st) {
    partitions_sort(slices);
    for (size_t first = 0, end = 0; first < slices->len; first = end) {
        struct str service = partition_of(slices->at[first])->service;
        while (end < slices->len && str_equal(partition_of(slices->at[end])->service, service))
            end++;
        if (!merge_service(merge, writer, &slices->at[first], end - first, st))
            return false;
    }
    return true;
}

bool merge_blocks(struct block_merge *merge, const struct block_meta *blocks, size_t count,
                  struct block_metas *out, struct status *st) {
    int64_t created = 0;
    for (size_t i = 0; i < count; i++)
        created = blocks[i].created > created ? blocks[i].created : created;
    struct block_writer writer;
    block_writer_init(&writer, catalog_options(merge->catalog)->bucket, blocks->tenant, created);
    struct slices slices = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = block_partitions(merge->catalog, &blocks[i], &select_everything, TIME_RANGE_ALL,
                              &slices, st);
    if (ok)
        ok = merge_services(merge, &writer, &slices, st) && block_writer_finish(&writer, out, st);
    block_writer_release(&writer);
    slices_release(&slices);
    return ok;
}
