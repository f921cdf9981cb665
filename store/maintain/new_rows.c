#include "store/maintain/new_rows.h"

#include "store/read/prefetch.h"
#include "store/read/retries.h"

struct finder {
    const struct generation *generation;
    bool is_lenient;
    struct new_rows *rows;
    VEC(const struct block_meta *) unreadable; /* so that each is waited for only once */
};

static bool may_be_of_one_block(const struct finder *f, const struct status *failure) {
    return failure->code == STATUS_DATA_LOSS || failure->code == STATUS_STALE ||
           (f->is_lenient && failure->code == STATUS_UNAVAILABLE);
}

static bool is_unreadable(const struct finder *f, const struct block_meta *block) {
    for (size_t i = 0; i < f->unreadable.len; i++)
        if (f->unreadable.at[i] == block)
            return true;
    return false;
}

/* Follows a failure to search the block, and says whether the block is to blame. One that is gone
 * may have been replaced, and then the seal starts over. */
static bool blame(struct finder *f, const struct block_meta *block, struct status *st) {
    struct catalog *catalog = f->generation->catalog;
    if (!may_be_of_one_block(f, st))
        return false;
    f->rows->doubt = *st;
    if (st->code == STATUS_DATA_LOSS) /* its other partitions may be sound */
        return true;
    if (!catalog_reload(catalog, st))
        return false;
    return catalog_lists_block(catalog, &block->id)
               ? vec_push(&f->unreadable, block, st)
               : status_fail(st, STATUS_ABORTED, "a block was replaced meanwhile");
}

static bool has_row_within(const struct picked *picked, struct time_range times) {
    for (size_t i = 0; i < picked->rows.len; i++)
        if (time_range_has(times, picked->rows.at[i].time))
            return true;
    return false;
}

static bool search_each_block(struct finder *f, const struct rewrite_source *source, bool *found,
                              bool *doubted, struct status *st) {
    const struct picked *all = &source->picked;
    struct block_list blocks =
        manifest_blocks_of(&f->generation->manifest, source->partition->slice.tenant);
    for (size_t b = 0; b < blocks.len; b++) {
        const struct block_meta *block = blocks.at[b];
        if (!has_row_within(all, block->times))
            continue;
        if (!is_unreadable(f, block)) {
            if (retries_find(f->generation->catalog, block, source->partition, all, found, st))
                continue;
            if (!blame(f, block, st))
                return false;
        }
        for (size_t i = 0; i < all->rows.len; i++)
            doubted[i] |= time_range_has(block->times, all->rows.at[i].time);
    }
    return true;
}

static bool pick_all(struct rewrite_source *source, struct status *st) {
    picked_release(&source->picked);
    return head_pick_all(source->partition, &select_everything, PICK_ROWS_AND_IDS, &source->picked,
                         st);
}

static bool sort_out(struct finder *f, struct rewrite_source *sure, struct rewrite_source *doubted,
                     struct status *st) {
    if (!pick_all(sure, st) || !pick_all(doubted, st))
        return false;
    size_t count = sure->picked.rows.len;
    bool *found = mem_array(count, 2 * sizeof *found, st);
    if (!found)
        return false;
    bool *is_doubted = found + count;
    bool ok = search_each_block(f, sure, found, is_doubted, st);
    if (ok) {
        bool *not_sure = found, *not_doubted = is_doubted;
        for (size_t i = 0; i < count; i++) {
            bool waits = is_doubted[i] && !found[i];
            not_sure[i] |= waits;
            not_doubted[i] = !waits;
        }
        picked_drop(&sure->picked, not_sure);
        picked_drop(&doubted->picked, not_doubted);
    }
    mem_free(found);
    return ok;
}

static void add_to_digest(struct hash128 *digest, const struct picked *picked) {
    struct hash128 pair[] = {
        *digest, hash_digest(str_bytes(picked->rows.at, picked->rows.len * sizeof(struct row)))};
    *digest = hash_digest(str_bytes(pair, sizeof pair));
}

static bool find_in_partition(struct finder *f, struct read_through *through, size_t i,
                              struct status *st) {
    struct rewrite_source *sure = &f->rows->sure.at[i], *doubted = &f->rows->doubted.at[i];
    sure->partition = doubted->partition = partition_of(f->rows->slices.at[i]);
    bool picked =
        !f->unreadable.len && read_through_reach(through, i, i + 1, st) &&
        partition_pick(sure->partition, &select_everything, PICK_ROWS_AND_IDS, &sure->picked, st);
    if (!picked &&
        !((f->unreadable.len || may_be_of_one_block(f, st)) && sort_out(f, sure, doubted, st)))
        return false;
    add_to_digest(&f->rows->digest, &sure->picked);
    if (doubted->picked.rows.len)
        add_to_digest(&f->rows->digest, &doubted->picked);
    return true;
}

bool new_rows_find(struct head_choice head, bool is_lenient, struct new_rows *out,
                   struct status *st) {
    if (!head_partitions(head, &select_everything, TIME_RANGE_ALL, &out->slices, st))
        return false;
    partitions_sort(&out->slices);
    struct finder f = {head.snapshot->generation, is_lenient, .rows = out};
    struct read_through through = {&out->slices, .needs = NEED_POINTS};
    bool ok = vec_resize(&out->sure, out->slices.len, st) &&
              vec_resize(&out->doubted, out->slices.len, st);
    for (size_t i = 0; ok && i < out->slices.len; i++)
        ok = find_in_partition(&f, &through, i, st);
    read_through_release(&through);
    vec_release(&f.unreadable);
    return ok;
}

static void release_sources(struct rewrite_sources *sources) {
    for (size_t i = 0; i < sources->len; i++)
        picked_release(&sources->at[i].picked);
    vec_release(sources);
}

void new_rows_release(struct new_rows *rows) {
    release_sources(&rows->sure);
    release_sources(&rows->doubted);
    slices_release(&rows->slices);
}
