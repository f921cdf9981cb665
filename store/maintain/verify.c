/* Checking all that is stored. */
#include "store/admin.h"
#include "store/head/log.h"
#include "store/read/snapshot_internal.h"

/* A sum is linear, so a rollup and its rows must give the same weighted sum, for any weights. */
struct checking {
    const struct block_rows *rows;
    const struct column *columns; /* the rows', then the rollups' */
    uint32_t stack_count;
    uint64_t *fingerprints; /* of each */
    struct entries entries;
    struct span_samples spans;
};

static bool check_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct checking *c = arg;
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
    struct checking c = {.rows = rows,
                         .columns = columns,
                         .stack_count = slice->block.part.stacks,
                         .fingerprints = mem_array(count, sizeof(uint64_t), st)};
    struct column_visitor visitor = {
        .visit = check_column, .arg = &c, .cancel = cancel, .once = true};
    bool ok = c.fingerprints && slice_visit(slice, columns, count, &visitor, st) &&
              (check_rollups(rows, c.fingerprints, st) || block_blame(&slice->block, st));
    mem_free(columns);
    mem_free(c.fingerprints);
    entries_release(&c.entries);
    vec_release(&c.spans);
    return ok;
}

static bool check_part(const struct slice *slice, const struct cancel *cancel, struct status *st) {
    struct cache_pin *pins[3] = {0};
    const struct block_rows *rows;
    bool ok =
        block_symbols(&slice->block, &pins[0], st) && block_ids(&slice->block, &pins[1], st) &&
        (rows = block_rows(&slice->block, &pins[2], st)) && check_columns(slice, rows, cancel, st);
    for (size_t i = 0; i < COUNT_OF(pins); i++)
        cache_unpin(pins[i]);
    return ok;
}

bool verify_block(struct store *store, const struct block_meta *block, struct status *st) {
    struct slices slices = {0};
    cache_forget_owner(store->cache, &block->id);
    bool ok = slices_of_block(store, block, &select_everything, TIME_RANGE_ALL, &slices, st);
    for (size_t i = 0; ok && i < slices.len; i++)
        ok = check_part(&slices.at[i], &store->closing, st);
    slices_release(&slices);
    cache_forget_owner(store->cache, &block->id);
    if (!ok && st->code == STATUS_NOT_FOUND)
        st->code = STATUS_DATA_LOSS;
    return ok;
}

static void report(struct verification *v, const struct status *damage) {
    v->damaged++;
    v->found(v->arg, damage->message);
}

static bool verify_listed_block(struct store *store, const struct block_meta *block,
                                struct verification *v, struct status *st) {
    v->blocks++;
    if (verify_block(store, block, st))
        return true;
    struct status damage = *st;
    if (damage.code != STATUS_DATA_LOSS || !catalog_reload(store, st))
        return false;
    struct catalog *catalog = catalog_acquire(store);
    bool listed =
        manifest_has_block(&catalog->manifest, &block->id); /* else it was just replaced */
    catalog_release(store, catalog);
    if (listed)
        report(v, &damage);
    struct block_meta removed = *block;
    return !listed || !v->drop_damaged ||
           commit_change(store, &(struct change){.remove = {.at = &removed, .len = 1}}, st);
}

static bool verify_log(struct store *store, struct head *head, struct verification *v,
                       struct status *st) {
    v->logs++;
    if (catalog_check_log(store, head, false, st))
        return true;
    if (st->code != STATUS_DATA_LOSS || !catalog_lists(store, head)) /* or the manifest is lost */
        return false;
    report(v, st);
    /* Its writer may live, and would go on acknowledging pushes into a log that nobody lists. */
    return !v->drop_damaged || (headlog_close_damaged(store->options.bucket, head, st) &&
                                seal_remains(store, head, st));
}

/* Blocks go first, since sealing a log reads those that overlap it. */
bool store_verify(struct store *store, struct verification *verification,
                  const struct progress *progress, struct status *st) {
    if (!catalog_catch_up(store, clock_steady(), st))
        return false;
    struct catalog *catalog = catalog_acquire(store);
    const struct block_metas *blocks = &catalog->manifest.blocks;
    int64_t done = 0, total = 0;
    for (size_t i = 0; i < blocks->len; i++)
        total += blocks->at[i].size;
    bool ok = true;
    for (size_t i = 0; ok && i < blocks->len; done += blocks->at[i++].size) {
        progress_report(progress, done, total);
        ok = verify_listed_block(store, &blocks->at[i], verification, st);
    }
    progress_report(progress, done, total);
    for (size_t i = 0; ok && i < catalog->manifest.logs.len; i++)
        ok = verify_log(store, catalog->heads[i], verification, st);
    catalog_release(store, catalog);
    return ok;
}
