#include "pkg/base/hashindex.h"

#include "pkg/base/mem.h"

static void place(uint64_t *slots, size_t mask, uint64_t slot) {
    size_t at = slot >> 32 & mask;
    while (slots[at])
        at = (at + 1) & mask;
    slots[at] = slot;
}

static bool too_many(struct status *st) {
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a table has more than 2^31 entries");
}

bool hashindex_reserve(struct hashindex *index, size_t extra, struct status *st) {
    if (extra > INT32_MAX - index->len)
        return too_many(st);
    size_t old = index->slots ? index->mask + 1 : 0, count = old ? old : 16;
    while (index->len + extra > count / 8 * 5)
        count *= 2;
    if (count == old)
        return true;
    uint64_t *slots = mem_array(count, sizeof *slots, st);
    if (!slots)
        return false;
    for (size_t i = 0; i < old; i++)
        if (index->slots[i])
            place(slots, count - 1, index->slots[i]);
    mem_free(index->slots);
    index->slots = slots;
    index->mask = count - 1;
    return true;
}

bool hashindex_add(struct hashindex *index, uint64_t hash, size_t id, struct status *st) {
    if (id > INT32_MAX)
        return too_many(st);
    if ((!index->slots || index->len >= (index->mask + 1) / 8 * 5) &&
        !hashindex_reserve(index, 1, st))
        return false;
    place(index->slots, index->mask, hash << 32 | (id + 1));
    index->len++;
    return true;
}

void hashindex_release(struct hashindex *index) {
    mem_free(index->slots);
    *index = (struct hashindex){0};
}
