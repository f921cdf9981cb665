#include "source/pyroscope/read/sample_reader.h"

#include "pkg/base/cancel.h"
#include "pkg/model/tree.h"

static bool start_column(struct sample_reader *r, enum table_column column, struct status *st) {
    const struct table *table = r->group.table;
    size_t i = column - COLUMN_STACK;
    cache_unpin(r->pins[i]);
    const struct parquet_pages *pages = group_pages(r->group, column, &r->pins[i], st);
    if (!pages || (!r->readers[i] && !(r->readers[i] = parquet_reader_new(st))))
        return false;
    parquet_reader_start(r->readers[i], &r->region, &table->file->columns.at[table->places[column]],
                         pages);
    return true;
}

bool sample_reader_turn(struct sample_reader *r, struct row_group group, struct status *st) {
    if (r->group.table && r->group.number == group.number)
        return true;
    r->group = group;
    r->region = dataset_region(group.dataset, PART_TABLE);
    for (unsigned column = COLUMN_STACK; column < (r->with_spans ? COLUMNS : COLUMN_SPAN); column++)
        if (table_has(group.table, column) && !start_column(r, column, st)) {
            r->group.table = NULL;
            return false;
        }
    return true;
}

/* For a column that is not being read, it leaves `out` without values. */
static bool read_beside(struct sample_reader *r, enum table_column column,
                        const struct row_samples *samples, struct parquet_row *out,
                        struct status *st) {
    struct parquet_reader *reader = r->readers[column - COLUMN_STACK];
    *out = (struct parquet_row){0};
    return !reader || (parquet_read_row(reader, samples->row, out, st) &&
                       (out->count == samples->count ||
                        fail_damaged(st, "the columns of a row's samples differ in length")));
}

static bool find_nodes(struct sample_reader *r, struct row_samples *samples, struct status *st) {
    r->stacks.len = 0;
    if (!vec_reserve(&r->stacks, samples->count + 1, st))
        return false;
    for (size_t i = 0; i < samples->count; i++)
        r->stacks.at[i] = symbols_node_of(r->partition, (uint64_t)samples->stacks[i]);
    samples->stacks = r->stacks.at;
    return true;
}

/* The OR of all values bounds the largest, and so tells whether their plain sum can have
 * overflowed. Only then are they added again, with checks. */
static bool check(const struct sample_reader *r, struct row_samples *samples, struct status *st) {
    uint64_t last = r->partition->stack_count - 1, outside = 0, bits = 0, total = 0;
    for (size_t i = 0; i < samples->count; i++) {
        uint64_t stack = (uint64_t)samples->stacks[i], value = (uint64_t)samples->values[i];
        outside |= stack | (last - stack);
        bits |= value;
        total += value;
    }
    if (outside >> 63)
        return fail_damaged(st, "a sample has a stack that its symbols lack");
    if (bits >> 63)
        return fail_damaged(st, "a sample has a negative value");
    samples->total = (int64_t)total;
    if (bits <= INT64_MAX / (samples->count + 1))
        return true;
    samples->total = 0;
    for (size_t i = 0; i < samples->count; i++)
        if (!tree_add_value(&samples->total, samples->values[i], st))
            return false;
    return true;
}

static bool read_spans(struct sample_reader *r, struct row_samples *samples, struct status *st) {
    struct parquet_row ids, traces;
    r->spans.len = 0;
    if (!read_beside(r, COLUMN_SPAN, samples, &ids, st) ||
        !read_beside(r, COLUMN_TRACE, samples, &traces, st) ||
        !vec_resize(&r->spans, samples->count, st))
        return false;
    for (size_t i = 0; i < samples->count; i++) {
        struct span *span = &r->spans.at[i];
        if (ids.count)
            store_u64le(span->id.bytes, (uint64_t)ids.numbers[i]);
        if (traces.count)
            memcpy(&span->trace, traces.fixed + i * sizeof span->trace, sizeof span->trace);
        if (span_has_id(span) || span_has_trace(span))
            samples->spans = r->spans.at;
    }
    return true;
}

static bool keep_selected(struct sample_reader *r, struct row_samples *samples, struct status *st) {
    size_t count = samples->spans ? samples->count : 0, kept = 0;
    r->values.len = 0;
    if (!vec_reserve(&r->values, count, st) || !vec_reserve(&r->stacks, count, st))
        return false;
    samples->total = 0;
    for (size_t i = 0; i < count; i++) {
        if (!selection_takes_span(r->filter, &r->spans.at[i]))
            continue;
        r->stacks.at[kept] = samples->stacks[i];
        r->spans.at[kept] = r->spans.at[i];
        samples->total += r->values.at[kept++] = samples->values[i];
    }
    samples->count = kept;
    samples->stacks = r->stacks.at;
    samples->values = r->values.at;
    return true;
}

static bool read_row(struct sample_reader *r, struct row_samples *samples, struct status *st) {
    struct parquet_row stacks, values;
    if (!parquet_read_row(r->readers[0], samples->row, &stacks, st))
        return false;
    samples->count = stacks.count;
    samples->stacks = stacks.numbers;
    if (!read_beside(r, COLUMN_VALUE, samples, &values, st))
        return false;
    samples->values = values.numbers;
    return (r->partition->tree_count <= 1 || find_nodes(r, samples, st)) && check(r, samples, st) &&
           (!r->with_spans || read_spans(r, samples, st)) &&
           (!r->filter || keep_selected(r, samples, st)) &&
           cancel_step(stacks.count * sizeof *stacks.numbers, st);
}

bool sample_reader_read(struct sample_reader *r, struct row_samples *samples, struct status *st) {
    return read_row(r, samples, st) || dataset_blame(r->group.dataset, PART_TABLE, st);
}

void sample_reader_release(struct sample_reader *r) {
    for (size_t i = 0; i < COUNT_OF(r->readers); i++) {
        parquet_reader_free(r->readers[i]);
        cache_unpin(r->pins[i]);
    }
    vec_release(&r->stacks);
    vec_release(&r->values);
    vec_release(&r->spans);
}
