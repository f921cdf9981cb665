/* "FORNAXMF", a u32 format version, then varints: generation, epoch, the number of logs, each log
 * (16 bytes of id, time of creation), the number of blocks, each block as block_meta_encode has it
 * and, from version 2 on, the size of its index. Last comes a u64 checksum of all before it. Every
 * version keeps the first two and the last. */
#include "store/catalog/manifest.h"

#include <stdlib.h>

#include "store/encoding/format.h"
#include "store/encoding/keys.h"

#define MAGIC "FORNAXMF"

static int compare_ids(const void *a, const void *b) { /* a block's meta starts with its id */
    return memcmp(a, b, sizeof(struct hash128));
}

static bool damaged(const char *cause, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "it is damaged: %s", cause);
}

static int compare_by_tenant(const void *a, const void *b) {
    return block_meta_compare(*(const struct block_meta *const *)a,
                              *(const struct block_meta *const *)b);
}

static bool index_blocks(struct manifest *m, struct status *st) {
    vec_sort(m->blocks.at, m->blocks.len, sizeof *m->blocks.at, compare_ids);
    if (!vec_resize(&m->by_tenant, m->blocks.len, st))
        return false;
    for (size_t i = 0; i < m->blocks.len; i++) {
        if (i && hash128_equal(&m->blocks.at[i - 1].id, &m->blocks.at[i].id))
            return damaged("it lists a block twice", st);
        m->by_tenant.at[i] = &m->blocks.at[i];
    }
    vec_sort(m->by_tenant.at, m->by_tenant.len, sizeof *m->by_tenant.at, compare_by_tenant);
    return true;
}

static bool decode_lists(struct manifest *m, uint32_t version, struct cursor *in,
                         struct status *st) {
    uint32_t count;
    if (!cursor_size(in, &m->generation) || !cursor_size(in, &m->epoch) ||
        !cursor_count(in, &count))
        return damaged("its head is malformed", st);
    for (struct log_meta log; count--;) {
        if (!cursor_copy(in, &log.id, sizeof log.id) || !cursor_size(in, &log.created))
            return damaged("its logs are malformed", st);
        if (manifest_has_log(m, &log.id))
            return damaged("it lists a log twice", st);
        if (!vec_push(&m->logs, log, st))
            return false;
    }
    if (!cursor_count(in, &count))
        return damaged("its blocks are malformed", st);
    for (struct block_meta block = {0}; count--;) {
        if (!block_meta_decode(in, &block) ||
            (version >= 2 && !block_meta_decode_index_size(in, &block)))
            return damaged("its blocks are malformed", st);
        if (!vec_push(&m->blocks, block, st))
            return false;
    }
    return index_blocks(m, st);
}

bool manifest_decode(struct manifest *manifest, struct status *st) {
    struct str bytes = buf_view(&manifest->bytes), magic;
    if (bytes.len < 8)
        return damaged("it is cut off", st);
    struct str body = str_slice(bytes, 0, bytes.len - 8);
    if (hash_checksum(body) != load_u64le((const uint8_t *)bytes.ptr + body.len))
        return damaged("its checksum does not match", st);
    struct cursor in = cursor_over(body);
    uint32_t version;
    if (!cursor_bytes(&in, sizeof MAGIC - 1, &magic) || !str_is(magic, MAGIC) ||
        !cursor_u32le(&in, &version))
        return damaged("it is no manifest", st);
    return version_is_known(version, st) && decode_lists(manifest, version, &in, st);
}

bool manifest_get_if_changed(struct bucket *bucket, struct manifest *manifest, bool *changed,
                             struct status *st) {
    if (!bucket_get_if_changed(bucket, KEY_MANIFEST, &manifest->bytes, &manifest->version, changed,
                               st))
        return false;
    return !*changed || manifest_decode(manifest, st) ||
           status_wrap(st, "%s/" KEY_MANIFEST, bucket_name(bucket));
}

bool manifest_get(struct bucket *bucket, struct manifest *manifest, struct status *st) {
    bool changed;
    return manifest_get_if_changed(bucket, manifest, &changed, st);
}

static bool refuse_stray(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct hash128 id;
    return !key_id(entry->key, &id) ||
           status_fail(st, STATUS_DATA_LOSS, "%s/" KEY_MANIFEST " is missing, though %s is there",
                       bucket_name(arg), entry->key);
}

/* Starting empty beside data whose manifest was lost would sweep that data away. */
static bool create_manifest(struct bucket *bucket, struct status *st) {
    if (!bucket_list(bucket, KEY_BLOCKS, refuse_stray, bucket, st) ||
        !bucket_list(bucket, KEY_LOGS, refuse_stray, bucket, st))
        return false;
    struct manifest first = {0};
    bool ok = manifest_apply(&(struct manifest){0}, &(struct change){0}, &first, st) &&
              bucket_put(bucket, KEY_MANIFEST, buf_view(&first.bytes), NULL, NULL, st);
    manifest_release(&first);
    return ok;
}

bool manifest_open(struct bucket *bucket, bool must_exist, struct manifest *manifest,
                   struct status *st) {
    if (manifest_get(bucket, manifest, st))
        return true;
    if (st->code != STATUS_NOT_FOUND)
        return false;
    if (must_exist)
        return status_fail(st, STATUS_NOT_FOUND, "%s has no manifest: it is no fornax store",
                           bucket_name(bucket));
    struct status creating; /* it also fails if another process was quicker */
    bool created = create_manifest(bucket, &creating);
    if (manifest_get(bucket, manifest, st))
        return true;
    if (!created && st->code == STATUS_NOT_FOUND)
        *st = creating;
    return false;
}

void manifest_release(struct manifest *manifest) {
    vec_release(&manifest->logs);
    vec_release(&manifest->blocks);
    vec_release(&manifest->by_tenant);
    buf_release(&manifest->bytes);
    *manifest = (struct manifest){0};
}

bool manifest_has_log(const struct manifest *manifest, const struct hash128 *id) {
    for (size_t i = 0; i < manifest->logs.len; i++)
        if (hash128_equal(&manifest->logs.at[i].id, id))
            return true;
    return false;
}

static const struct block_meta *find_block(const struct manifest *manifest,
                                           const struct hash128 *id) {
    const struct block_metas *blocks = &manifest->blocks;
    return blocks->len ? bsearch(id, blocks->at, blocks->len, sizeof *blocks->at, compare_ids)
                       : NULL;
}

bool manifest_has_block(const struct manifest *manifest, const struct hash128 *id) {
    return find_block(manifest, id) != NULL;
}

static size_t count_before(const struct manifest *manifest, struct str tenant, bool with_its_own) {
    size_t low = 0, high = manifest->by_tenant.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (str_compare(manifest->by_tenant.at[middle]->tenant, tenant) < with_its_own)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct block_list manifest_blocks_of(const struct manifest *manifest, struct str tenant) {
    size_t first = count_before(manifest, tenant, false),
           end = count_before(manifest, tenant, true);
    return (struct block_list){first < end ? &manifest->by_tenant.at[first] : NULL, end - first};
}

/* Whether a block that was not searched could have rows of this one. */
static bool has_new_rival(const struct block_meta *block, const struct manifest *searched,
                          const struct manifest *manifest) {
    struct block_list others = manifest_blocks_of(manifest, block->tenant);
    for (size_t i = 0; i < others.len; i++)
        if (time_range_meets(block->times, others.at[i]->times) &&
            !manifest_has_block(searched, &others.at[i]->id))
            return true;
    return false;
}

bool change_is_possible(const struct change *change, const struct manifest *manifest) {
    if ((change->add.len && change->epoch != manifest->epoch) ||
        (change->remove_log && !manifest_has_log(manifest, change->remove_log)))
        return false;
    for (size_t i = 0; i < change->remove.len; i++)
        if (!manifest_has_block(manifest, &change->remove.at[i].id))
            return false;
    for (size_t i = 0; change->searched && i < change->add.len; i++)
        if (has_new_rival(&change->add.at[i], change->searched, manifest))
            return false;
    return true;
}

static void encode_log(const struct log_meta *log, struct buf *out) {
    buf_add(out, &log->id, sizeof log->id);
    buf_varint(out, (uint64_t)log->created);
}

static void encode_block(const struct block_meta *block, struct buf *out) {
    block_meta_encode(block, out);
    buf_varint(out, (uint64_t)block->index_size);
}

static bool encode_blocks(const struct manifest *from, const struct change *change, struct buf *out,
                          struct status *st) {
    bool *removed = mem_array(from->blocks.len, sizeof *removed, st);
    if (!removed)
        return false;
    for (size_t i = 0; i < change->remove.len; i++) {
        const struct block_meta *block = find_block(from, &change->remove.at[i].id);
        if (block)
            removed[block - from->blocks.at] = true;
    }
    buf_varint(out, from->blocks.len + change->add.len - change->remove.len);
    for (size_t i = 0; i < from->blocks.len; i++)
        if (!removed[i])
            encode_block(&from->blocks.at[i], out);
    for (size_t i = 0; i < change->add.len; i++)
        encode_block(&change->add.at[i], out);
    mem_free(removed);
    return true;
}

bool manifest_apply(const struct manifest *from, const struct change *change, struct manifest *to,
                    struct status *st) {
    struct buf *out = &to->bytes;
    buf_text(out, MAGIC);
    buf_u32le(out, STORE_FORMAT_VERSION);
    buf_varints(out, (uint64_t)from->generation + 1, (uint64_t)from->epoch + change->advance_epoch,
                from->logs.len + !!change->add_log - !!change->remove_log);
    for (size_t i = 0; i < from->logs.len; i++)
        if (!change->remove_log || !hash128_equal(change->remove_log, &from->logs.at[i].id))
            encode_log(&from->logs.at[i], out);
    if (change->add_log)
        encode_log(change->add_log, out);
    if (!encode_blocks(from, change, out, st))
        return false;
    buf_u64le(out, hash_checksum(buf_view(out)));
    return buf_ok(out, st) && manifest_decode(to, st);
}
