#include "store/maintain/schedule.h"

enum { FEWEST_UNSETTLED = 4, MOST_WRITERS = 16, MOST_INPUTS = 64, SMALL_BLOCK = 256 * 1024 };

static bool is_worth_merging(const struct schedule_rules *rules, bool settled, size_t count,
                             int64_t size, int64_t largest) {
    size_t writers = rules->writers < MOST_WRITERS ? rules->writers : MOST_WRITERS;
    if (!settled)
        return count >= FEWEST_UNSETTLED && count >= 2 * writers && largest <= size / 2;
    return count >= 2 &&
           (rules->all_settled || largest <= SMALL_BLOCK || size - largest >= largest / 8);
}

/* How many blocks, from the first on, are best merged; 0 for none. */
static size_t run_length(const struct schedule_rules *rules, const struct block_meta *blocks,
                         size_t count, bool settled) {
    int64_t size = 0, largest = 0;
    size_t best = rules->renews && settled && block_is_format_1(blocks);
    for (size_t n = 1; n <= count && n <= MOST_INPUTS; n++) {
        size += blocks[n - 1].size;
        largest = blocks[n - 1].size > largest ? blocks[n - 1].size : largest;
        if ((uint64_t)size > rules->block_size)
            break;
        if (is_worth_merging(rules, settled, n, size, largest))
            best = n;
    }
    return best;
}

static bool plan_day(const struct schedule_rules *rules, const struct block_meta *blocks,
                     size_t count, struct schedule *schedule, struct status *st) {
    bool settled = true;
    for (size_t i = 0; !rules->all_settled && i < count; i++)
        settled &= clock_unix() - blocks[i].created > rules->settle_time;
    for (size_t at = 0, length; at < count; at += length ? length : 1) {
        length = run_length(rules, &blocks[at], count - at, settled);
        if (length && !vec_push(&schedule->lengths, (uint32_t)length, st))
            return false;
        for (size_t i = at; i < at + length; i++) {
            schedule->bytes += blocks[i].size;
            if (!vec_push(&schedule->blocks, blocks[i], st))
                return false;
        }
    }
    return true;
}

/* Retention drops whole blocks, so each must be a small part of a size that it keeps to. */
static void fit_within(struct schedule_rules *rules, int64_t size) {
    enum { FEWEST_BLOCKS = 8 };
    if (size && rules->block_size > (uint64_t)size / FEWEST_BLOCKS)
        rules->block_size = (uint64_t)size / FEWEST_BLOCKS;
}

static struct schedule_rules rules_for(const struct schedule_rules *rules, struct str tenant) {
    struct schedule_rules own = *rules;
    fit_within(&own, own.store_size);
    if (own.terms)
        fit_within(&own, terms_policy(own.terms, (struct policy){0}, tenant).size);
    return own;
}

bool schedule_make(struct block_metas *candidates, const struct schedule_rules *rules,
                   struct schedule *out, struct status *st) {
    block_metas_sort(candidates);
    for (size_t first = 0, end = 0; first < candidates->len; first = end) {
        while (end < candidates->len &&
               blocks_share_a_day(&candidates->at[first], &candidates->at[end]))
            end++;
        struct schedule_rules own = rules_for(rules, candidates->at[first].tenant);
        if (!plan_day(&own, &candidates->at[first], end - first, out, st))
            return false;
    }
    return true;
}

void schedule_release(struct schedule *schedule) {
    vec_release(&schedule->blocks);
    vec_release(&schedule->lengths);
}
