/* docs/storage-format.md has the layout. */
#include "store/catalog/manifest.h"

#include <stdlib.h>

#include "store/encoding/format.h"
#include "store/encoding/id.h"

#define MAGIC "FORNAXMF"

static bool damaged(const char *cause, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "it is damaged: %s", cause);
}

static int compare_by_tenant(const void *a, const void *b) {
    return block_meta_compare(*(const struct block_meta *const *)a,
                              *(const struct block_meta *const *)b);
}

static bool index_blocks(struct manifest *m, struct status *st) {
    vec_sort(m->blocks.at, m->blocks.len, sizeof *m->blocks.at, id_compare);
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

static bool decode_asides(struct manifest *m, struct cursor *in, struct status *st) {
    uint32_t count;
    if (!cursor_size(in, &m->policy.age) || !cursor_size(in, &m->policy.size) ||
        !cursor_size(in, &m->deleted) || !cursor_size(in, &m->clock) || m->clock > INT64_MAX / 2 ||
        !cursor_size(in, &m->shortened_to) || !cursor_size(in, &m->former_age) ||
        !cursor_count(in, &count))
        return damaged("its policy is malformed", st);
    for (struct aside aside; count--;) {
        if (!aside_decode(in, &aside))
            return damaged("what it sets aside is malformed", st);
        if (!vec_push(&m->asides, aside, st))
            return false;
    }
    vec_sort(m->asides.at, m->asides.len, sizeof *m->asides.at, id_compare);
    for (size_t i = 0; i < m->asides.len; i++) {
        const struct hash128 *id = &m->asides.at[i].meta.id;
        if ((i && hash128_equal(&m->asides.at[i - 1].meta.id, id)) || manifest_has_block(m, id) ||
            manifest_has_log(m, id))
            return damaged("it lists an object twice", st);
    }
    struct str rest = str_bytes(in->next, in->left);
    bool ok = terms_decode(rest, &m->terms, st);
    m->encoded_terms = m->terms.file_count ? rest : STR("");
    return ok;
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
    for (struct block_meta block = {0}; count--;) {
        if (!block_meta_decode(in, &block) ||
            (m->format >= 2 && !block_meta_decode_index_size(in, &block)))
            return damaged("its blocks are malformed", st);
        if (!vec_push(&m->blocks, block, st))
            return false;
    }
    return index_blocks(m, st) && (m->format < 2 || decode_asides(m, in, st));
}

bool manifest_decode(struct manifest *manifest, struct status *st) {
    struct str bytes = buf_view(&manifest->bytes), magic;
    if (bytes.len < 8)
        return damaged("it is cut off", st);
    struct str body = str_slice(bytes, 0, bytes.len - 8);
    if (hash_checksum(body) != load_u64le((const uint8_t *)bytes.ptr + body.len))
        return damaged("its checksum does not match", st);
    struct cursor in = cursor_over(body);
    if (!cursor_bytes(&in, sizeof MAGIC - 1, &magic) || !str_is(magic, MAGIC) ||
        !cursor_u32le(&in, &manifest->format))
        return damaged("it is no manifest", st);
    return version_is_known(manifest->format, st) && decode_lists(manifest, &in, st);
}

bool manifest_make(const struct manifest *content, struct manifest *made, struct status *st) {
    struct buf *out = &made->bytes;
    buf_text(out, MAGIC);
    buf_u32le(out, STORE_FORMAT_VERSION);
    buf_varints(out, (uint64_t)content->generation, (uint64_t)content->epoch, content->logs.len);
    for (size_t i = 0; i < content->logs.len; i++) {
        buf_add(out, &content->logs.at[i].id, sizeof(struct hash128));
        buf_varint(out, (uint64_t)content->logs.at[i].created);
    }
    buf_varint(out, content->blocks.len);
    for (size_t i = 0; i < content->blocks.len; i++) {
        block_meta_encode(&content->blocks.at[i], out);
        buf_varint(out, (uint64_t)content->blocks.at[i].index_size);
    }
    buf_varints(out, (uint64_t)content->policy.age, (uint64_t)content->policy.size,
                (uint64_t)content->deleted, (uint64_t)content->clock,
                (uint64_t)content->shortened_to, (uint64_t)content->former_age,
                content->asides.len);
    for (size_t i = 0; i < content->asides.len; i++)
        aside_encode(&content->asides.at[i], out);
    buf_str(out, content->encoded_terms);
    buf_u64le(out, hash_checksum(buf_view(out)));
    return buf_ok(out, st) && manifest_decode(made, st);
}

void manifest_release(struct manifest *manifest) {
    vec_release(&manifest->logs);
    vec_release(&manifest->blocks);
    vec_release(&manifest->by_tenant);
    vec_release(&manifest->asides);
    terms_release(&manifest->terms);
    buf_release(&manifest->bytes);
    *manifest = (struct manifest){0};
}

bool manifest_has_log(const struct manifest *manifest, const struct hash128 *id) {
    for (size_t i = 0; i < manifest->logs.len; i++)
        if (hash128_equal(&manifest->logs.at[i].id, id))
            return true;
    return false;
}

const struct block_meta *manifest_find_block(const struct manifest *manifest,
                                             const struct hash128 *id) {
    const struct block_metas *blocks = &manifest->blocks;
    return blocks->len ? bsearch(id, blocks->at, blocks->len, sizeof *blocks->at, id_compare)
                       : NULL;
}

bool manifest_has_block(const struct manifest *manifest, const struct hash128 *id) {
    return manifest_find_block(manifest, id) != NULL;
}

const struct aside *manifest_find_aside(const struct manifest *manifest, const struct hash128 *id) {
    const struct asides *asides = &manifest->asides;
    return asides->len ? bsearch(id, asides->at, asides->len, sizeof *asides->at, id_compare)
                       : NULL;
}

bool manifest_mentions(const struct manifest *manifest, const struct hash128 *id) {
    return manifest_has_block(manifest, id) || manifest_has_log(manifest, id) ||
           manifest_find_aside(manifest, id);
}

bool manifest_condemns(const struct manifest *manifest, const struct hash128 *id) {
    return id_generation(id) < manifest->deleted && !manifest_mentions(manifest, id);
}

/* Whether the trash has blocks that went because the age was shortened, and not in the course of
 * time. */
static bool has_victims(const struct manifest *manifest) {
    for (size_t i = 0; i < manifest->asides.len; i++)
        if (manifest->asides.at[i].reason == ASIDE_EXPIRED &&
            manifest->asides.at[i].meta.times.max < manifest->shortened_to &&
            !terms_set_age(&manifest->terms, manifest->asides.at[i].meta.tenant))
            return true;
    return false;
}

int64_t manifest_age_before_cut(const struct manifest *manifest, int64_t age) {
    bool can_undo = limit_keeps_more(manifest->former_age, age) && has_victims(manifest);
    return can_undo ? manifest->former_age : age;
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

int64_t manifest_size_of(const struct manifest *manifest, struct str tenant) {
    struct block_list blocks = manifest_blocks_of(manifest, tenant);
    int64_t size = 0;
    for (size_t i = 0; blocks.at && i < blocks.len; i++)
        size += blocks.at[i]->size;
    return size;
}
