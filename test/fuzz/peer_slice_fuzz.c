/* A peer's request: whatever the name of a slice claims of its block, the share is refused or is
 * one whole partition. The input is what to flip in a true name, which holds a random id. */
#include "querier/engine/merge.h"
#include "store/block/block_writer.h"
#include "store/read/block_partition.h"
#include "test/fuzz/stored.h"

static const struct str tenant = {"shop", 4};
static const struct selection selection = {.tenants = &tenant,
                                           .tenant_count = 1,
                                           .selector = &(const struct selector){0},
                                           .start = INT64_MIN,
                                           .end = INT64_MAX};
static struct stored stored;
static struct buf true_name;

static void seal_one(struct store *writer, struct str text, int64_t time) {
    static const struct label labels[] = {{{LABEL_PROFILE_TYPE, 16}, {"cpu", 3}},
                                          {{LABEL_SERVICE, 12}, {"app", 3}}};
    struct status st;
    struct format_result file = {0};
    bool ok = format_read(text, &(struct format_options){0}, &file, &st);
    assert(ok);
    struct store_row row = {{labels, 2}, time, .samples = &(uint32_t){0}, .sample_count = 1};
    struct store_profile profile = {file.profiles.at[0], .rows = &row, .row_count = 1};
    ok = store_write(writer, tenant, &profile, 1, &st) && store_seal(writer, &st);
    assert(ok);
    format_result_release(&file);
}

/* Replaces all blocks by one that has their partitions side by side. */
static void join_blocks(struct catalog *catalog) {
    struct generation *generation = catalog_acquire(catalog);
    struct change change = {.remove = generation->manifest.blocks};
    struct slices slices = {0};
    struct block_writer writer;
    struct status st;
    block_writer_init(&writer, stored.bucket, tenant, 0, generation->manifest.generation);
    bool ok = tenant_partitions(generation, tenant, &selection, TIME_RANGE_ALL, &slices, &st);
    for (size_t i = 0; ok && i < slices.len; i++)
        ok = block_writer_copy_part(&writer, block_of_slice(slices.at[i]), &st);
    ok = ok && block_writer_finish(&writer, &change.add, &st) &&
         catalog_commit(catalog, &change, &st);
    assert(ok);
    vec_release(&change.add);
    block_writer_release(&writer);
    slices_release(&slices);
    generation_release(generation);
}

/* It has two partitions of one service, and the true name is the first's. */
static void write_block(void) {
    struct status st;
    struct slices slices = {0};
    stored_init(&stored, &(struct change){0});
    struct store *writer = store_open(
        &(struct store_options){.bucket = stored.bucket, .writes = true, .manual = true}, &st);
    assert(writer);
    seal_one(writer, STR("main;work 3\n"), CLOCK_DAY);
    seal_one(writer, STR("main;rest 4\n"), CLOCK_DAY + 1);
    join_blocks(store_catalog(writer));
    struct source *source = store_source(writer);
    struct snapshot *snapshot = source->ops->snapshot(source, true, &st);
    bool ok = snapshot && source->ops->slices(snapshot, &selection, &slices, &st);
    assert(ok && slices.len == 2);
    slices.at[0]->ops->encode(slices.at[0], &true_name);
    slices_release(&slices);
    snapshot_release(snapshot);
    store_close(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!true_name.len)
        write_block();
    struct buf name = {0};
    for (size_t i = 0; i < size; i++)
        buf_byte(&name, (char)(data[i] ^ (i < true_name.len ? true_name.ptr[i] : 0)));
    struct status st = {0};
    struct slices slices = {0};
    stored_open(&stored); /* with an empty cache */
    struct source *source = store_source(stored.store);
    struct scan scan = {.selection = &selection};
    struct tree *tree = NULL;
    if (source->ops->decode(source, (struct str[]){buf_view(&name)}, 1, &selection, &slices, &st))
        tree = merge_slices(slices.at, slices.len, &scan, TREE_BY_NAME, &st);
    if (str_has_prefix(buf_view(&name), buf_view(&true_name)))
        assert(tree && tree->total == 3);
    else
        assert(tree ? tree->total == 3 || tree->total == 4
                    : st.message[0] && st.code != STATUS_INTERNAL);
    tree_free(tree);
    slices_release(&slices);
    store_close(stored.store);
    buf_release(&name);
    return 0;
}
