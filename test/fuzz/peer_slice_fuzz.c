/* A peer's request: whatever the name of a slice claims of its block, the share is refused or is at
 * most what the tenant has. The input is what to flip in a true name, which holds a random id. */
#include "querier/engine/merge.h"
#include "test/fuzz/stored.h"

static const struct str tenant = {"shop", 4};
static const struct selection selection = {.tenants = &tenant,
                                           .tenant_count = 1,
                                           .selector = &(const struct selector){0},
                                           .start = INT64_MIN,
                                           .end = INT64_MAX};
static struct stored stored;
static struct buf true_name;

static void write_block(void) {
    static const struct label labels[] = {{{LABEL_PROFILE_TYPE, 16}, {"cpu", 3}},
                                          {{LABEL_SERVICE, 12}, {"app", 3}}};
    struct status st;
    struct format_result file = {0};
    struct slices slices = {0};
    stored_init(&stored, &(struct change){0});
    struct store *writer = store_open(
        &(struct store_options){.bucket = stored.bucket, .writes = true, .manual = true}, &st);
    bool ok = writer && format_read(STR("main;work 3\n"), &(struct format_options){0}, &file, &st);
    assert(ok);
    struct store_row row = {{labels, 2}, CLOCK_DAY, .samples = &(uint32_t){0}, .sample_count = 1};
    struct store_profile profile = {file.profiles.at[0], .rows = &row, .row_count = 1};
    ok = store_write(writer, tenant, &profile, 1, &st) && store_seal(writer, &st);
    struct source *source = store_source(writer);
    struct snapshot *snapshot = ok ? source->ops->snapshot(source, true, &st) : NULL;
    ok = snapshot && source->ops->slices(snapshot, &selection, &slices, &st);
    assert(ok && slices.len == 1);
    slices.at[0]->ops->encode(slices.at[0], &true_name);
    slices_release(&slices);
    snapshot_release(snapshot);
    format_result_release(&file);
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
    if (str_equal(buf_view(&name), buf_view(&true_name)))
        assert(tree && tree->total == 3);
    else
        assert(tree ? tree->total <= 3 : st.message[0] && st.code != STATUS_INTERNAL);
    tree_free(tree);
    slices_release(&slices);
    store_close(stored.store);
    buf_release(&name);
    return 0;
}
