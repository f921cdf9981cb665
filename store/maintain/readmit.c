#include "store/maintain/readmit.h"

#include "store/block/block_describe.h"
#include "store/catalog/survey.h"
#include "store/maintain/block_check.h"
#include "store/maintain/merge.h"
#include "store/read/block_partition.h"
#include "store/read/prefetch.h"
#include "store/read/retries.h"

enum { MOST_TRIES = 8 };

int readmit_compare(const void *left, const void *right) {
    const struct block_meta *a = left, *b = right;
    int order = str_compare(a->tenant, b->tenant);
    if (!order)
        order = COMPARE(day_of(a->times.min), day_of(b->times.min));
    return order ? order : COMPARE(b->rows, a->rows);
}

static bool list_rivals(const struct admission *a, const struct block_meta *block,
                        struct block_metas *out, struct status *st) {
    struct block_list live = manifest_blocks_of(a->live, block->tenant);
    for (size_t i = 0; i < live.len; i++)
        if (time_range_meets(live.at[i]->times, block->times) && !vec_push(out, *live.at[i], st))
            return false;
    for (size_t i = a->added->len; i-- && blocks_share_a_day(&a->added->at[i], block);)
        if (time_range_meets(a->added->at[i].times, block->times) &&
            !vec_push(out, a->added->at[i], st))
            return false;
    return true;
}

/* Fetches the rows and ids of the block's partitions in one batch. A failure only costs time. */
static void read_ahead(const struct admission *a, const struct block_meta *block,
                       struct time_range times) {
    struct slices slices = {0};
    struct cache_pins pins = {0};
    struct status st;
    if (block_partitions(a->catalog, block, &select_everything, times, &slices, &st) &&
        slices.len) {
        struct scan scan = {.selection = &select_everything, .cancel = a->cancel};
        struct prefetch request = {slices.at, slices.len, &scan, .needs = NEED_POINTS | NEED_IDS};
        (void)partitions_prefetch(&request, &(size_t){0}, &pins, &st);
    }
    cache_pins_release(&pins);
    slices_release(&slices);
}

static bool count_new_rows(const struct admission *a, const struct block_meta *block,
                           const struct block_metas *rivals, int64_t *count, struct status *st) {
    read_ahead(a, block, block->times);
    for (size_t i = 0; i < rivals->len; i++)
        read_ahead(a, &rivals->at[i], block->times);
    struct slices slices = {0};
    bool ok = block_partitions(a->catalog, block, &select_everything, TIME_RANGE_ALL, &slices, st);
    *count = 0;
    for (size_t i = 0; ok && i < slices.len; i++) {
        const struct partition *partition = partition_of(slices.at[i]);
        struct picked picked = {0};
        ok = cancel_check(a->cancel, st) &&
             partition_pick(partition, &select_everything, PICK_ROWS_AND_IDS, &picked, st) &&
             retries_drop_among(a->catalog, rivals, partition, &picked, st);
        *count += (int64_t)picked.rows.len;
        picked_release(&picked);
    }
    slices_release(&slices);
    return ok;
}

bool readmit_block(const struct admission *a, const struct block_meta *block, struct status *st) {
    struct block_metas rivals = {0};
    struct block_merge merge = {a->catalog, a->live->generation, a->cancel, .rivals = &rivals};
    int64_t new_rows = block->rows;
    bool ok = cancel_check(a->cancel, st) && list_rivals(a, block, &rivals, st) &&
              (!rivals.len || count_new_rows(a, block, &rivals, &new_rows, st));
    if (ok && new_rows)
        ok = new_rows == block->rows ? vec_push(a->added, *block, st)
                                     : merge_blocks(&merge, block, 1, a->added, st);
    vec_release(&rivals);
    return ok;
}

const struct block_meta *aside_describe(const struct catalog *catalog, const struct aside *aside,
                                        struct block_description *description, struct status *st) {
    if (aside->form == ASIDE_BLOCK)
        return &aside->meta;
    struct bucket *bucket = catalog_options(catalog)->bucket;
    return block_describe(bucket, &aside->meta.id, aside->meta.size, description, st)
               ? &description->meta
               : NULL;
}

struct attempt {
    struct catalog *catalog;
    const struct progress *progress;
    struct asides chosen; /* each with all of its meta */
    struct arena tenants;
    struct survey
        survey; /* taken if a bare block is chosen, as another copy may have another size */
    VEC(struct status) damage; /* told only of the attempt that counts */
    struct change change;
};

static bool note_damage(struct attempt *t, struct status *failure) {
    struct status damage = *failure;
    return is_damage(&damage) && vec_push(&t->damage, damage, failure);
}

static bool choose(struct attempt *t, struct aside aside, struct status *st) {
    if (aside.form == ASIDE_BARE_BLOCK && !t->survey.len &&
        !survey_take(catalog_options(t->catalog)->bucket, false, &t->survey, st))
        return false;
    const struct surveyed *object = survey_find(&t->survey, &aside.meta.id);
    if (object && aside.form == ASIDE_BARE_BLOCK)
        aside.meta.size = object->size;
    struct block_description description = {0};
    const struct block_meta *meta = aside_describe(t->catalog, &aside, &description, st);
    if (meta)
        aside.meta = *meta;
    bool ok = meta ? arena_str(&t->tenants, meta->tenant, &aside.meta.tenant, st) &&
                         vec_push(&t->chosen, aside, st)
                   : note_damage(t, st);
    block_description_release(&description);
    return ok;
}

/* A block in quarantine is checked again, as a sound copy may have been put in its place. */
static bool admit_chosen(struct attempt *t, const struct manifest *live, struct status *st) {
    struct admission a = {t->catalog, live, progress_cancel(t->progress), &t->change.add};
    vec_sort(t->chosen.at, t->chosen.len, sizeof *t->chosen.at, readmit_compare);
    int64_t done = 0, total = 0;
    for (size_t i = 0; i < t->chosen.len; i++)
        total += t->chosen.at[i].meta.size;
    for (size_t i = 0; i < t->chosen.len; i++) {
        const struct aside *aside = &t->chosen.at[i];
        size_t before = a.added->len;
        if ((aside_is_quarantined(aside) && !block_check(t->catalog, &aside->meta, a.cancel, st)) ||
            !readmit_block(&a, &aside->meta, st)) {
            if (!note_damage(t, st))
                return false;
        } else if ((aside->reason != ASIDE_UNLISTED || a.added->len > before) &&
                   !vec_push(&t->change.remove_aside, *aside, st)) {
            return false;
        }
        progress_report(t->progress, done += aside->meta.size, total);
    }
    return true;
}

static bool try_to_readmit(struct catalog *catalog, const struct aside_choice *choice,
                           struct recovery *recovery, const struct progress *progress,
                           struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *live = &generation->manifest;
    struct attempt t = {catalog, progress, .change = {live->generation, .searched = live}};
    bool ok = true;
    for (size_t i = 0; ok && i < live->asides.len; i++)
        if (live->asides.at[i].form != ASIDE_LOG &&
            choice->takes(choice, live, &live->asides.at[i]))
            ok = choose(&t, live->asides.at[i], st);
    ok = ok && admit_chosen(&t, live, st);
    size_t added = t.change.add.len;
    if (ok && change_has_objects(&t.change))
        ok = catalog_commit(catalog, &t.change, st);
    recovery->blocks += ok ? added : 0;
    for (size_t i = 0; ok && i < t.damage.len; i++)
        recovery_report(recovery, &t.damage.at[i]);
    catalog_abandon(catalog, &t.change);
    vec_release(&t.chosen);
    vec_release(&t.damage);
    vec_release(&t.survey);
    arena_release(&t.tenants);
    generation_release(generation);
    return ok;
}

bool readmit_asides(struct catalog *catalog, const struct aside_choice *choice,
                    struct recovery *recovery, const struct progress *progress, struct status *st) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (try_to_readmit(catalog, choice, recovery, progress, st))
            return true;
        if (st->code != STATUS_ABORTED)
            break;
    }
    return false;
}
