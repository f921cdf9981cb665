#include "store/maintain/block_check.h"

#include "store/block/block_describe.h"
#include "store/encoding/keys.h"
#include "store/maintain/recovery.h"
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
    bool ok = block_symbols(block, false, &pins[0], st) && block_ids(block, &pins[1], st);
    if (ok) {
        const struct block_rows *rows = block_rows(block, &pins[2], st);
        ok = rows && check_columns(slice, rows, cancel, st);
    }
    for (size_t i = 0; i < COUNT_OF(pins); i++)
        cache_unpin(pins[i]);
    return ok;
}

static bool check_spare_footer(const struct block *block, struct status *st) {
    struct block_footer footer = {0};
    bool ok = block_is_format_1(block->meta) ||
              block_spare_footer(block->fetcher.bucket, block->meta, &footer, st);
    block_footer_release(&footer);
    return ok;
}

/* Keeps the first damage. */
static bool note(struct block_findings *out, const struct status *failure) {
    if (is_damage(failure) && !out->damage.code)
        status_set(&out->damage, STATUS_DATA_LOSS, "%s", failure->message);
    return is_damage(failure);
}

static bool list_partitions(const struct catalog *catalog, const struct block_meta *meta,
                            struct block_findings *out, struct status *st) {
    struct block block = catalog_block(catalog, meta);
    if (block_partitions(catalog, meta, &select_everything, TIME_RANGE_ALL, &out->sound, st))
        return check_spare_footer(&block, st) || note(out, st);
    out->is_missing = st->code == STATUS_STALE;
    if (!note(out, st))
        return false;
    out->meta = *meta;
    out->meta.may_be_cut = true;
    struct cache_pin *pin = NULL;
    bool listed =
        !block_is_format_1(meta) && block_use_spare_footer(&block, &pin, st) &&
        block_partitions(catalog, &out->meta, &select_everything, TIME_RANGE_ALL, &out->sound, st);
    cache_unpin(pin);
    out->is_lost = !listed;
    return listed || note(out, st);
}

/* Reading ahead fails as a whole, for one partition that lies past the end of the block. */
static bool sort_partitions(struct block_findings *out, const struct cancel *cancel,
                            struct status *st) {
    struct slices *slices = &out->sound;
    struct read_through through = {slices, cancel, .needs = NEED_EVERYTHING};
    size_t sound = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < slices->len; i++) {
        const struct slice *slice = slices->at[i];
        ok = cancel_check(cancel, st) &&
             (read_through_reach(&through, i, i + 1, st) || is_damage(st));
        if (ok && check_part(slice, cancel, st))
            slices->at[sound++] = slice;
        else if (ok)
            ok = note(out, st) && vec_push(&out->damaged, partition_of(slice), st);
    }
    read_through_release(&through);
    slices->len = sound;
    return ok;
}

bool block_examine(const struct catalog *catalog, const struct block_meta *block,
                   const struct cancel *cancel, struct block_findings *out, struct status *st) {
    struct cache *cache = catalog_options(catalog)->cache;
    cache_forget_owner(cache, &block->id);
    bool ok = list_partitions(catalog, block, out, st) && sort_partitions(out, cancel, st);
    cache_forget_owner(cache, &block->id);
    return ok;
}

void block_findings_release(struct block_findings *findings) {
    slices_release(&findings->sound);
    vec_release(&findings->damaged);
}

void block_findings_tell(const struct block_findings *findings,
                         void (*found)(void *arg, const char *damage), void *arg) {
    struct status line;
    const char *rest = findings->is_lost       ? "; nothing of it can be read"
                       : findings->damaged.len ? ""
                                               : "; all of its profiles can be saved";
    status_set(&line, STATUS_DATA_LOSS, "%s%s", findings->damage.message, rest);
    found(arg, line.message);
    for (size_t i = 0; i < findings->damaged.len; i++) {
        const struct partition *lost = findings->damaged.at[i];
        status_set(
            &line, STATUS_DATA_LOSS,
            "%s: the damage takes the service \"%.*s\" of the tenant \"%.*s\", with %u row%s",
            key_of_block(&lost->slice.id.container).text, STR_ARG(lost->slice.service),
            STR_ARG(lost->slice.tenant), lost->row_count, lost->row_count == 1 ? "" : "s");
        found(arg, line.message);
    }
}

bool block_check(const struct catalog *catalog, const struct block_meta *block,
                 const struct cancel *cancel, struct status *st) {
    struct block_findings findings = {0};
    bool ok = block_examine(catalog, block, cancel, &findings, st);
    if (ok && findings.damage.code) {
        *st = findings.damage;
        ok = false;
    }
    block_findings_release(&findings);
    return ok;
}
