#include "store/maintain/merge.h"

#include "store/maintain/rewrite.h"
#include "store/read/block_partition.h"
#include "store/read/prefetch.h"
#include "store/read/retries.h"

struct merger {
    struct block_merge *merge;
    struct block_writer writer;
    int64_t budget; /* of memory, for one partition */
};

static bool leave_out(const struct selection *without, struct picked *picked, struct status *st) {
    bool *dropped = mem_array(picked->rows.len, sizeof *dropped, st);
    if (!dropped)
        return false;
    for (size_t s = 0; s < picked->series.len; s++) {
        const struct picked_series *series = &picked->series.at[s];
        if (!selector_accepts(without->selector, series->labels))
            continue;
        for (size_t i = series->first; i < series->first + series->count; i++)
            dropped[i] = time_range_has((struct time_range){without->start, without->end},
                                        picked->rows.at[i].time);
    }
    picked_drop(picked, dropped);
    mem_free(dropped);
    return true;
}

static bool pick_source(const struct merger *m, const struct slice *slice,
                        struct rewrite_source *out, struct status *st) {
    out->partition = partition_of(slice);
    out->weight = block_of_slice(slice)->part.weight;
    if (!partition_pick(out->partition, &select_everything, PICK_ROWS_AND_IDS, &out->picked, st))
        return false;
    const struct block_merge *merge = m->merge;
    return (!merge->without || leave_out(merge->without, &out->picked, st)) &&
           (!merge->rivals ||
            retries_drop_among(merge->catalog, merge->rivals, out->partition, &out->picked, st));
}

static size_t count_left_out(const struct rewrite_source *source) {
    return source->partition->row_count - source->picked.rows.len;
}

/* How many of the partitions, from the first on, might fit in memory together. */
static size_t count_candidates(const struct merger *m, const struct slice *const *slices,
                               size_t count) {
    int64_t least = block_of_slice(slices[0])->part.weight;
    size_t taken = 1;
    for (; taken < count; taken++) {
        const struct block_part *part = &block_of_slice(slices[taken])->part;
        if (least + part->weight > m->budget)
            break;
        least += (int64_t)part->rows * REWRITE_BYTES_PER_ROW;
    }
    return taken;
}

/* Format 1 is rewritten if that fits, since it lacks the totals and the gaps. */
static bool is_best_copied(const struct merger *m, const struct rewrite *job) {
    const struct rewrite_source *source = job->sources;
    bool is_old = block_is_format_1(block_of_slice(&source->partition->slice)->meta);
    return job->count == 1 && !count_left_out(source) && (!is_old || source->weight > m->budget);
}

/* Writes the first of a service's partitions as one, and sets *count to how many that took. */
static bool merge_some(struct merger *m, const struct slice *const *slices, size_t *count,
                       struct status *st) {
    size_t candidates = *count;
    struct rewrite_source *sources = mem_array(candidates, sizeof *sources, st);
    if (!sources)
        return false;
    struct rewrite job = {sources, candidates, day_of(slices[0]->times.min), m->merge->cancel,
                          m->budget};
    bool ok = cancel_check(job.cancel, st);
    for (size_t i = 0; ok && i < candidates; i++)
        ok = pick_source(m, slices[i], &sources[i], st);
    if (ok)
        ok = is_best_copied(m, &job)
                 ? block_writer_copy_part(&m->writer, block_of_slice(slices[0]), st)
                 : rewrite_part(&m->writer, &job, st);
    *count = job.count;
    for (size_t i = 0; i < candidates; i++) {
        m->merge->left_out += ok && i < job.count ? count_left_out(&sources[i]) : 0;
        picked_release(&sources[i].picked);
        block_forget_sections(block_of_slice(slices[i]));
    }
    mem_free(sources);
    return ok;
}

static bool merge_services(struct merger *m, struct slices *slices, struct status *st) {
    partitions_sort(slices);
    struct read_through through = {slices, m->merge->cancel, .needs = NEED_EVERYTHING};
    bool ok = true;
    for (size_t first = 0, end = 0, count; ok && first < slices->len; first += count) {
        struct str service = slices->at[first]->service;
        while (end < slices->len && str_equal(slices->at[end]->service, service))
            end++;
        count = count_candidates(m, &slices->at[first], end - first);
        ok = read_through_reach(&through, first, first + count, st) &&
             merge_some(m, &slices->at[first], &count, st);
    }
    read_through_release(&through);
    return ok;
}

static bool write_block(struct block_merge *merge, const struct block_meta *blocks, size_t count,
                        struct slices *slices, struct block_metas *out, struct status *st) {
    int64_t created = 0;
    for (size_t i = 0; i < count; i++)
        created = blocks[i].created > created ? blocks[i].created : created;
    struct merger m = {merge,
                       .budget = mem_limit() ? (int64_t)(mem_limit() / 4) : INT64_C(1) << 30};
    block_writer_init(&m.writer, catalog_options(merge->catalog)->bucket, blocks->tenant, created,
                      merge->generation);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = vec_push(&m.writer.footer.sources, blocks[i].id, st);
    ok = ok && merge_services(&m, slices, st) && block_writer_finish(&m.writer, out, st);
    block_writer_release(&m.writer);
    return ok;
}

bool merge_blocks(struct block_merge *merge, const struct block_meta *blocks, size_t count,
                  struct block_metas *out, struct status *st) {
    VEC(const struct block_meta *) inputs = {0};
    struct slices slices = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = vec_push(&inputs, &blocks[i], st);
    if (ok)
        ok = block_list_partitions(merge->catalog, (struct block_list){inputs.at, inputs.len},
                                   &select_everything, TIME_RANGE_ALL, &slices, st) &&
             write_block(merge, blocks, count, &slices, out, st);
    slices_release(&slices);
    vec_release(&inputs);
    return ok;
}

bool merge_partitions(struct block_merge *merge, const struct block_meta *block,
                      struct slices *partitions, struct block_metas *out, struct status *st) {
    return write_block(merge, block, 1, partitions, out, st);
}
