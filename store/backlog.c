#include "store/backlog.h"

#include "pkg/base/mem_claim.h"
#include "pkg/base/size.h"

enum {
    UNSEALED_HEADS = 3,
    HELD_PER_FREE = 8, /* a tenant may have so many times what it leaves to the others */
};

/* Sums over some heads. */
struct tally {
    size_t size, work; /* the work is that of the heaviest */
    size_t closed_size, closed_count;
    size_t due_work; /* of those that can be sealed now */
};

static size_t work_of(const struct backlog *backlog, struct head_weight weight) {
    return head_weight_work(weight, catalog_is_shared(backlog->catalog));
}

size_t backlog_need(const struct backlog *backlog, struct head_weight weight) {
    return weight.size + work_of(backlog, weight);
}

/* Of one tenant's rows, or with NULL of all. In a directory, the logs of an earlier run are ours to
 * seal too. The buffer of an upload is no tenant's doing. */
static struct tally take_tally(const struct backlog *backlog, const struct head *open,
                               const struct str *tenant) {
    struct generation *generation = catalog_acquire(backlog->catalog);
    struct tally tally = {0};
    for (size_t i = 0; i < generation->manifest.logs.len; i++) {
        struct head *head = generation->heads[i];
        if (!head->own && catalog_is_shared(backlog->catalog))
            continue;
        struct head_weight weight =
            tenant ? head_weight_of_tenant(head, *tenant) : head_weight_of(head);
        size_t work = tenant ? head_weight_work(weight, false) : work_of(backlog, weight);
        tally.size += weight.size;
        tally.work = size_max(tally.work, work);
        if (head != open && weight.size) {
            tally.closed_size += weight.size;
            tally.closed_count++;
        }
        if (head->finished || !head->own)
            tally.due_work = size_max(tally.due_work, work);
    }
    generation_release(generation);
    return tally;
}

bool backlog_has_closed(const struct backlog *backlog, const struct head *open) {
    return take_tally(backlog, open, NULL).closed_count > 0;
}

size_t backlog_work(const struct backlog *backlog) {
    return take_tally(backlog, NULL, NULL).due_work;
}

/* One head that was allowed to grow large does not hold pushes back. */
static bool is_behind(const struct backlog *backlog, struct tally tally) {
    size_t share = tally.closed_size / UNSEALED_HEADS;
    return (tally.closed_count > 1 || share >= backlog->largest_head) &&
           share >= backlog->head_size;
}

/* Whether the entry leaves enough to the others, if its tenant has `held` in heads already. It
 * also leaves as much again as it takes, up to a point, so that a smaller push fits after it. */
static bool leaves_room(const struct backlog *backlog, struct backlog_front front, struct tally all,
                        const struct backlog_entry *entry, struct tally held) {
    struct head_weight head = entry->weight;
    if (!entry->has_own_head) {
        head_weight_add(&head, front.coming);
        if (front.open)
            head_weight_add(&head, head_weight_of(front.open));
    }
    size_t size = all.size + front.coming.size + front.entering + entry->weight.size;
    size_t spare = size_min(entry->weight.size, (mem_room() - mem_room_for_one()) / 2);
    size_t left = spare + (held.size + held.work) / HELD_PER_FREE;
    return size + size_max(all.work, work_of(backlog, head)) + left <= mem_room();
}

/* A push that would fit even if its tenant held all of the heads is admitted without adding up that
 * tenant's own share. Most are. */
enum backlog_verdict backlog_judge(const struct backlog *backlog, struct backlog_front front,
                                   const struct backlog_entry *entry) {
    struct tally all = take_tally(backlog, front.open, NULL);
    if (!all.size && !front.coming.size && !front.entering)
        return BACKLOG_ADMITS;
    if (!is_behind(backlog, all) && leaves_room(backlog, front, all, entry, all))
        return BACKLOG_ADMITS;
    struct tally held = take_tally(backlog, front.open, &entry->tenant);
    if (is_behind(backlog, held))
        return BACKLOG_BEHIND;
    return leaves_room(backlog, front, all, entry, held) ? BACKLOG_ADMITS : BACKLOG_FULL;
}
