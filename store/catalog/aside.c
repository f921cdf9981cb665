#include "store/catalog/aside.h"

#include "store/encoding/format.h"

const char *const aside_reason_names[ASIDE_REASONS] = {"expired", "unlisted", "damaged",
                                                       "waiting", "missing",  "evicted"};

void aside_encode(const struct aside *aside, struct buf *out) {
    const struct block_meta *meta = &aside->meta;
    buf_varints(out, aside->reason, aside->form, (uint64_t)aside->since);
    if (aside->form == ASIDE_BLOCK) {
        block_meta_encode(meta, out);
        buf_varint(out, (uint64_t)meta->index_size);
    } else {
        buf_add(out, &meta->id, sizeof meta->id);
        buf_varint(out, (uint64_t)meta->size);
    }
}

bool aside_decode(struct cursor *in, struct aside *aside) {
    uint32_t reason, form;
    if (!cursor_below(in, ASIDE_REASONS, &reason) || !cursor_below(in, ASIDE_FORMS, &form))
        return false;
    *aside = (struct aside){.reason = (enum aside_reason)reason, .form = (enum aside_form)form};
    struct block_meta *meta = &aside->meta;
    if (!cursor_size(in, &aside->since))
        return false;
    if (form == ASIDE_BLOCK)
        return block_meta_decode(in, meta) && block_meta_decode_index_size(in, meta);
    return (reason == ASIDE_UNLISTED || reason == ASIDE_DAMAGED) &&
           cursor_copy(in, &meta->id, sizeof meta->id) && cursor_size(in, &meta->size) &&
           meta->size < BLOCK_MAX_COUNT;
}

bool asides_add_blocks(struct asides *asides, const struct block_metas *blocks,
                       enum aside_reason reason, struct status *st) {
    if (!vec_reserve(asides, blocks->len, st))
        return false;
    for (size_t i = 0; i < blocks->len; i++)
        asides->at[asides->len++] = (struct aside){blocks->at[i], .reason = reason};
    return true;
}
