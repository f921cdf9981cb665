/* The input is a manifest without its checksum. One that is read lists the same in its next
 * generation, and one less once a block or a log is taken out. */
#include "test/fuzz/stored.h"

static void check_same(const struct block_meta *a, const struct block_meta *b) {
    assert(hash128_equal(&a->id, &b->id) && str_equal(a->tenant, b->tenant));
    assert(time_range_equal(a->times, b->times) && a->created == b->created);
    assert(a->size == b->size && a->footer_size == b->footer_size);
    assert(a->index_size == b->index_size && a->weight == b->weight);
    assert(a->rows == b->rows && a->samples == b->samples);
}

/* Readers find the footer within the index, and the index within the block. */
static void check_blocks(const struct manifest *manifest) {
    for (size_t i = 0; i < manifest->blocks.len; i++) {
        const struct block_meta *block = &manifest->blocks.at[i];
        assert(block_is_format_1(block) ||
               (block->footer_size <= block->index_size && block->index_size <= block->size));
        struct block_list own = manifest_blocks_of(manifest, block->tenant);
        size_t found = 0;
        for (size_t j = 0; j < own.len; j++) {
            assert(str_equal(own.at[j]->tenant, block->tenant));
            found += own.at[j] == block;
        }
        assert(found == 1);
    }
}

static void check_next(const struct manifest *manifest, const struct change *change) {
    struct manifest next = {0};
    struct status st;
    assert(change_is_possible(change, manifest));
    if (change_apply(change, manifest, &next, &st)) {
        assert(next.generation == manifest->generation + 1);
        assert(policy_equal(next.policy, manifest->policy) && next.deleted == manifest->deleted);
        assert(next.asides.len == manifest->asides.len - change->remove_aside.len);
        assert(next.logs.len == manifest->logs.len - !!change->remove_log);
        assert(next.blocks.len == manifest->blocks.len - change->remove.len);
        for (size_t i = 0; i < manifest->blocks.len; i++)
            assert(manifest_has_block(&next, &manifest->blocks.at[i].id) ==
                   (i >= change->remove.len));
        for (size_t i = 0; i < next.blocks.len; i++)
            check_same(&next.blocks.at[i], &manifest->blocks.at[i + change->remove.len]);
    } else {
        assert(manifest->generation == INT64_MAX);
    }
    manifest_release(&next);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct manifest manifest = {0};
    struct status st = {0};
    buf_add(&manifest.bytes, data, size);
    buf_u64le(&manifest.bytes, hash_checksum(str_bytes(data, size)));
    if (manifest_decode(&manifest, &st)) {
        check_blocks(&manifest);
        check_next(&manifest, &(struct change){0});
        check_next(&manifest,
                   &(struct change){
                       .remove_aside = {.at = manifest.asides.at, .len = manifest.asides.len > 0},
                       .remove = {.at = manifest.blocks.at, .len = manifest.blocks.len > 0},
                       .remove_log = manifest.logs.len ? &manifest.logs.at->id : NULL});
    } else {
        stored_check_refusal(&st);
    }
    manifest_release(&manifest);
    return 0;
}
