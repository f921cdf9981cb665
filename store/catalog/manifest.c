/* "FORNAXMF", a u32 format version, then varints: generation, epoch, the number of logs, each log
 * (16 bytes of id, time of creation), the number of blocks, each block as block_meta_encode has it.
 * Last comes a u64 checksum of all before it. Every version keeps the first two and the last. */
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

static bool decode_lists(struct manifest *m, struct cursor *in, struct status *st) {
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
    for (struct block_meta block; count--;) {
        if (!block_meta_decode(in, &block))
            return damaged("its blocks are malformed", st);
        if (!vec_push(&m->blocks, block, st))
            return false;
    }
    vec_sort(m->blocks.at, m->blocks.len, sizeof *m->blocks.at, compare_ids);
    for (size_t i = 1; i < m->blocks.len; i++)
        if (hash128_equal(&m->blocks.at[i - 1].id, &m->blocks.at[i].id))
            return damaged("it lists a block twice", st);
    return true;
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
    return version_is_known(version, st) && decode_lists(manifest, &in, st);
}

bool manifest_get(struct bucket *bucket, struct manifest *manifest, struct status *st) {
    if (!bucket_get(bucket, KEY_MANIFEST, &manifest->bytes, &manifest->version, st))
        return false;
    return manifest_decode(manifest, st) ||
           status_wrap(st, "%s/" KEY_MANIFEST, bucket_name(bucket));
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
    buf_release(&manifest->bytes);
    *manifest = (struct manifest){0};
}

bool manifest_has_log(const struct manifest *manifest, const struct hash128 *id) {
    for (size_t i = 0; i < manifest->logs.len; i++)
        if (hash128_equal(&manifest->logs.at[i].id, id))
            return true;
    return false;
}

bool manifest_has_block(const struct manifest *manifest, const struct hash128 *id) {
    const struct block_metas *blocks = &manifest->blocks;
    return blocks->len && bsearch(id, blocks->at, blocks->len, sizeof *blocks->at, compare_ids);
}

static bool overlaps_any(const struct block_meta *block, const struct block_metas *others) {
    for (size_t i = 0; i < others->len; i++)
        if (str_equal(block->tenant, others->at[i].tenant) &&
            time_range_meets(block->times, others->at[i].times))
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
    for (size_t i = 0; change->searched && i < manifest->blocks.len; i++)
        if (!manifest_has_block(change->searched, &manifest->blocks.at[i].id) &&
            overlaps_any(&manifest->blocks.at[i], &change->add))
            return false;
    return true;
}

static void encode_log(const struct log_meta *log, struct buf *out) {
    buf_add(out, &log->id, sizeof log->id);
    buf_varint(out, (uint64_t)log->created);
}

static bool removes_block(const struct change *change, const struct hash128 *id) {
    for (size_t i = 0; i < change->remove.len; i++)
        if (hash128_equal(&change->remove.at[i].id, id))
            return true;
    return false;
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
    buf_varint(out, from->blocks.len + change->add.len - change->remove.len);
    for (size_t i = 0; i < from->blocks.len; i++)
        if (!removes_block(change, &from->blocks.at[i].id))
            block_meta_encode(&from->blocks.at[i], out);
    for (size_t i = 0; i < change->add.len; i++)
        block_meta_encode(&change->add.at[i], out);
    buf_u64le(out, hash_checksum(buf_view(out)));
    return buf_ok(out, st) && manifest_decode(to, st);
}
