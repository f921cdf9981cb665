#include "store/maintain/verify.h"

#include "store/read/block_partition.h"
#include "store/read/prefetch.h"

/* A sum is linear, so a rollup and its rows must give the same weighted sum, for any weights. */
struct checker {
    const struct block_rows *rows;
    const struct column *columns; /* the rows', then the rollups' */
    uint32_t stack_count;
    uint64_t *fingerprints; /* of each */
    struct entries entries;
    struct span_samples spans;
};

static bool check_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct checker *c = arg;
    const struct column *column = &c->columns[i];
    size_t span_size = i < c->rows->rows.len ? c->rows->rows.at[i].span_size : 0;
    if (!column_read(column, bytes, c->stack_count, &c->entries, st) ||
        !spans_read(str_bytes(bytes + column->size, span_size), c->stack_count, column->total,
                    &c->spans, st))
        return false;
    for (size_t j = 0; j < column->count; j++)
        c->fingerprints[i] +=
            (hash_u64(c->entries.stacks.at[j]) | 1) * (uint64_t)c->entries.values.at[j];
    return true;
}

static bool check_rollups(const struct block_rows *rows, const uint64_t *fingerprints,
                          struct status *st) {
    for (size_t i = 0; i < rows->rollups.len; i++) {
        const struct rollup *rollup = &rows->rollups.at[i];
        const uint32_t *ids =
            &rows->scope_rows.at[rows->row_starts.at[rollup->scope] + rollup->first];
        uint64_t sum = 0;
        for (uint32_t j = 0; j < rollup->row_count; j++)
            sum += fingerprints[ids[j]];
        if (sum != fingerprints[rows->rows.len + i])
            return status_fail(st, STATUS_DATA_LOSS, "a rollup is not the sum of its rows");
    }
    return true;
}

static bool check_columns(const struct slice *slice, const struct block_rows *rows,
                          const struct cancel *cancel, struct status *st) {
    size_t count = rows->rows.len + rows->rollups.len;
    struct column *columns = mem_array_raw(count, sizeof *columns, st);
    if (!columns)
        return false;
    for (size_t i = 0; i < count; i++)
        columns[i] = i < rows->rows.len ? rows->rows.at[i].column
                                        : rows->rollups.at[i - rows->rows.len].column;
    struct checker c = {.rows = rows,
                        .columns = columns,
                        .stack_count = slice->stack_count,
                        .fingerprints = mem_array(count, sizeof(uint64_t), st)};
    struct column_visitor visitor = {
        .visit = check_column, .arg = &c, .cancel = cancel, .once = true};
    bool ok = c.fingerprints && partition_visit(partition_of(slice), columns, count, &visitor, st);
    if (ok && !check_rollups(rows, c.fingerprints, st))
        ok = block_blame(block_of_slice(slice), st);
    mem_free(columns);
    mem_free(c.fingerprints);
    entries_release(&c.entries);
    vec_release(&c.spans);
    return ok;
}

static bool check_part(const struct slice *slice, const struct cancel *cancel, struct status *st) {
    const struct block *block = block_of_slice(slice);
    struct cache_pin *pins[3] = {0};
    bool ok = block_symbols(block, &pins[0], st) && block_ids(block, &pins[1], st);
    if (ok) {
        const struct block_rows *rows = block_rows(block, &pins[2], st);
        ok = rows && check_columns(slice, rows, cancel, st);
    }
    for (size_t i = 0; i < COUNT_OF(pins); i++)
        cache_unpin(pins[i]);
    return ok;
}

bool verify_block(const struct catalog *catalog, const struct block_meta *block,
                  const struct cancel *cancel, struct status *st) {
    struct cache *cache = catalog_options(catalog)->cache;
    struct slices slices = {0};
    cache_forget_owner(cache, &block->id);
    bool ok = block_partitions(catalog, block, &select_everything, TIME_RANGE_ALL, &slices, st);
    struct read_through through = {&slices, cancel, .needs = NEED_EVERYTHING};
    for (size_t i = 0; ok && i < slices.len; i++)
        ok = read_through_reach(&through, i, i + 1, st) && check_part(slices.at[i], cancel, st);
    read_through_release(&through);
    slices_release(&slices);
    cache_forget_owner(cache, &block->id);
    if (!ok && st->code == STATUS_STALE)
        st->code = STATUS_DATA_LOSS;
    return ok;
}

static void report(struct verification *v, const struct status *damage) {
    v->damaged++;
    v->found(v->arg, damage->message);
}

static bool verify_listed_block(struct catalog *catalog, const struct block_meta *block,
                                struct verification *v, struct status *st) {
    v->blocks++;
    if (verify_block(catalog, block, NULL, st))
        return true;
    struct status damage = *st;
    if (damage.code != STATUS_DATA_LOSS || !catalog_reload(catalog, st))
        return false;
    if (!catalog_lists_block(catalog, &block->id)) /* it was just replaced */
        return true;
    report(v, &damage);
    if (!v->drop_damaged)
        return true;
    struct block_meta removed = *block;
    return catalog_commit(catalog, &(struct change){.remove = {.at = &removed, .len = 1}}, st);
}

static bool verify_log(struct catalog *catalog, struct follower *follower, struct sealer *sealer,
                       struct head *head, struct verification *v, struct status *st) {
    v->logs++;
    struct head *sound = NULL;
    bool ok = follower_check_log(follower, head, &sound, st);
    /* If the log is not listed, it is the manifest that is lost. */
    if (!ok && st->code == STATUS_DATA_LOSS && catalog_lists_log(catalog, head)) {
        report(v, st);
        ok = !v->drop_damaged || sealer_salvage(sealer, sound, st);
    }
    head_release(sound);
    return ok;
}

/* Blocks go first, since sealing a log reads those that overlap it. */
bool verify_all(struct catalog *catalog, struct follower *follower, struct sealer *sealer,
                struct verification *verification, const struct progress *progress,
                struct status *st) {
    if (!follower_catch_up(follower, clock_steady(), st))
        return false;
    struct generation *generation = catalog_acquire(catalog);
    const struct block_metas *blocks = &generation->manifest.blocks;
    int64_t done = 0, total = 0;
    for (size_t i = 0; i < blocks->len; i++)
        total += blocks->at[i].size;
    bool ok = true;
    for (size_t i = 0; ok && i < blocks->len; i++) {
        progress_report(progress, done, total);
        ok = verify_listed_block(catalog, &blocks->at[i], verification, st);
        done += blocks->at[i].size;
    }
    progress_report(progress, done, total);
    for (size_t i = 0; ok && i < generation->manifest.logs.len; i++)
        ok = verify_log(catalog, follower, sealer, generation->heads[i], verification, st);
    generation_release(generation);
    return ok;
}
