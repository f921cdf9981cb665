#include "store/maintain/rebuild.h"

#include "store/block/block_describe.h"
#include "store/catalog/manifest_object.h"
#include "store/catalog/survey.h"
#include "store/encoding/id.h"
#include "store/encoding/keys.h"
#include "store/maintain/block_check.h"
#include "store/maintain/merge.h"
#include "store/maintain/readmit.h"

/* The new generation must be above any that a running process has seen, and some commits leave no
 * trace in an object. So it skips ahead by this many. */
enum { GENERATIONS_TO_SPARE = 100000 };

struct rebuilder {
    struct bucket *bucket;
    struct rebuilding *job;
    const struct progress *progress;
    struct catalog *catalog; /* a blank one, for reading blocks */

    struct manifest old, checkpoint; /* each is empty unless it is sound */
    const struct manifest *base;     /* the newer of them */
    bool replaces;                   /* there is a manifest, at old.version */

    struct survey survey;
    struct block_metas candidates;
    struct arena tenants;
    struct manifest next; /* its generation is at first the latest that anything tells of */
};

static bool read_if_sound(struct bucket *bucket, const char *key, struct manifest *out,
                          enum status_code *outcome, struct status *st) {
    *outcome = manifest_get(bucket, key, out, st) ? STATUS_OK : st->code;
    if (*outcome) {
        struct bucket_version version = out->version;
        manifest_release(out);
        out->version = version;
    }
    return !*outcome || is_damage(st);
}

static bool read_base(struct rebuilder *r, struct status *st) {
    enum status_code old, checkpoint;
    if (!read_if_sound(r->bucket, KEY_MANIFEST, &r->old, &old, st) ||
        !read_if_sound(r->bucket, KEY_CHECKPOINT, &r->checkpoint, &checkpoint, st))
        return false;
    if (checkpoint == STATUS_DATA_LOSS) /* so what was deleted may come back */
        recovery_report(&r->job->recovery, st);
    r->replaces = old != STATUS_NOT_FOUND;
    r->base = r->old.generation >= r->checkpoint.generation ? &r->old : &r->checkpoint;
    r->job->has_checkpoint = r->base->generation != 0;
    r->next = (struct manifest){.generation = r->base->generation,
                                .policy = r->base->policy,
                                .deleted = r->base->deleted,
                                .clock = r->base->clock,
                                .shortened_to = r->base->shortened_to,
                                .former_age = r->base->former_age,
                                .encoded_terms = r->base->encoded_terms};
    return true;
}

static bool quarantine(struct rebuilder *r, struct block_meta block, enum aside_form form,
                       struct status *st) {
    return vec_push(&r->next.asides, ((struct aside){block, ASIDE_DAMAGED, form, 0}), st);
}

/* An old manifest may tell where a block's spare footer is. */
static bool take_block(struct rebuilder *r, const struct surveyed *object, struct status *st) {
    const struct block_meta *known = manifest_find_block(r->base, &object->id);
    if (known)
        return vec_push(&r->candidates, *known, st);
    struct block_description about = {0};
    bool ok = block_describe(r->bucket, &object->id, object->size, &about, st);
    if (ok) {
        ok = arena_str(&r->tenants, about.meta.tenant, &about.meta.tenant, st) &&
             vec_push(&r->candidates, about.meta, st);
    } else if (st->code == STATUS_DATA_LOSS) {
        recovery_report(&r->job->recovery, st);
        ok = quarantine(r, (struct block_meta){object->id, .size = object->size}, ASIDE_BARE_BLOCK,
                        st);
    }
    block_description_release(&about);
    return ok;
}

static bool take_object(struct rebuilder *r, const struct surveyed *object, struct status *st) {
    int64_t generation = id_generation(&object->id);
    if (generation > r->next.generation)
        r->next.generation = generation;
    const struct aside *aside = manifest_find_aside(r->base, &object->id);
    if (aside)
        return vec_push(&r->next.asides, *aside, st);
    if (!object->has_data && !object->has_count) /* with a count, it is a log that is lost */
        return true;
    if (manifest_condemns(r->base, &object->id)) {
        r->job->deleted++;
        return true;
    }
    if (!object->is_log)
        return take_block(r, object, st);
    int64_t created = object->times.min > 0 ? object->times.min : 0;
    return vec_push(&r->next.logs, ((struct log_meta){object->id, created}), st);
}

static int compare_logs(const void *left, const void *right) {
    const struct log_meta *a = left, *b = right;
    return COMPARE(id_generation(&a->id), id_generation(&b->id));
}

/* In a shared bucket, a log that has no object yet may have a writer. */
static bool take_absent(struct rebuilder *r, const struct survey *survey, struct status *st) {
    for (size_t i = 0; i < r->old.blocks.len; i++)
        r->job->gone += !survey_find(survey, &r->old.blocks.at[i].id);
    for (size_t i = 0; i < r->old.logs.len; i++) {
        if (survey_find(survey, &r->old.logs.at[i].id))
            continue;
        r->job->gone++;
        if (bucket_is_shared(r->bucket) && !vec_push(&r->next.logs, r->old.logs.at[i], st))
            return false;
    }
    return true;
}

static bool take_objects(struct rebuilder *r, struct status *st) {
    struct survey *survey = &r->survey;
    bool ok = survey_take(r->bucket, true, survey, st);
    if (ok && !survey->len && !r->replaces && !r->job->has_checkpoint)
        ok = status_fail(st, STATUS_NOT_FOUND, "%s has no blocks or logs: it is no fornax store",
                         bucket_name(r->bucket));
    for (size_t i = 0; ok && i < survey->len; i++)
        ok = cancel_check(progress_cancel(r->progress), st) && take_object(r, &survey->at[i], st);
    for (size_t i = 0; ok && i < r->base->asides.len; i++) {
        const struct aside *aside = &r->base->asides.at[i];
        if (aside->reason == ASIDE_MISSING && !survey_find(survey, &aside->meta.id))
            ok = vec_push(&r->next.asides, *aside, st);
    }
    ok = ok && take_absent(r, survey, st);
    vec_sort(r->next.logs.at, r->next.logs.len, sizeof *r->next.logs.at, compare_logs);
    return ok;
}

static bool has_rival(const struct block_metas *blocks, size_t first, size_t i) {
    const struct block_meta *block = &blocks->at[i];
    for (size_t j = first; j < blocks->len && blocks_share_a_day(&blocks->at[j], block); j++)
        if (j != i && time_range_meets(blocks->at[j].times, block->times))
            return true;
    return false;
}

/* Appends the block, or what is sound of it. */
static bool keep_sound(struct rebuilder *r, const struct block_meta *block, struct block_metas *out,
                       struct status *st) {
    struct recovery *recovery = &r->job->recovery;
    struct block_merge merge = {r->catalog, r->next.generation,
                                .cancel = progress_cancel(r->progress)};
    struct block_findings findings = {0};
    bool ok = block_examine(r->catalog, block, merge.cancel, &findings, st);
    if (ok && !findings.damage.code) {
        ok = vec_push(out, *block, st);
    } else if (ok) {
        recovery->damaged++;
        block_findings_tell(&findings, recovery->found, recovery->arg);
        ok = !r->job->drop_damaged || (merge_partitions(&merge, block, &findings.sound, out, st) &&
                                       quarantine(r, *block, ASIDE_BLOCK, st));
    }
    block_findings_release(&findings);
    return ok;
}

/* A block that may stand in for others must be sound. The rest are left for `admin verify`, as
 * reading them all could take hours. */
static bool check_rivals(struct rebuilder *r, struct status *st) {
    struct block_metas *all = &r->candidates, sound = {0};
    vec_sort(all->at, all->len, sizeof *all->at, readmit_compare);
    int64_t done = 0, total = block_metas_size(all);
    bool ok = true;
    for (size_t i = 0, first = 0; ok && i < all->len; i++) {
        first = blocks_share_a_day(&all->at[first], &all->at[i]) ? first : i;
        ok = has_rival(all, first, i) ? keep_sound(r, &all->at[i], &sound, st)
                                      : vec_push(&sound, all->at[i], st);
        progress_report(r->progress, done += all->at[i].size, total);
    }
    vec_release(all);
    *all = sound;
    return ok;
}

static bool may_go_on(const struct rebuilder *r, struct status *st) {
    size_t damaged = r->job->recovery.damaged;
    return !damaged || r->job->drop_damaged ||
           status_fail(st, STATUS_DATA_LOSS,
                       "damage in %zu of the objects, and nothing was changed; restore them from a "
                       "backup, or go on without what is damaged with --drop-damaged",
                       damaged);
}

static bool admit_candidates(struct rebuilder *r, struct status *st) {
    struct manifest none = {.generation = r->next.generation};
    struct admission a = {r->catalog, &none, progress_cancel(r->progress), &r->next.blocks};
    for (size_t i = 0; i < r->candidates.len; i++)
        if (!readmit_block(&a, &r->candidates.at[i], st))
            return false;
    r->job->replaced = r->candidates.len - r->next.blocks.len;
    return true;
}

static int64_t rows_of_day(struct block_list blocks, const struct block_meta *day) {
    int64_t rows = 0;
    for (size_t i = 0; i < blocks.len; i++)
        rows += blocks_share_a_day(blocks.at[i], day) ? blocks.at[i]->rows : 0;
    return rows;
}

/* A block that is gone was most likely merged. But merging keeps every row, and all that takes rows
 * away writes a checkpoint. So its day must have as many as it had. */
static bool find_losses(struct rebuilder *r, struct status *st) {
    struct manifest made = {0};
    bool ok = manifest_make(&r->next, &made, st);
    for (size_t i = 0; ok && i < r->base->blocks.len; i++) {
        const struct block_meta *block = &r->base->blocks.at[i];
        if (survey_find(&r->survey, &block->id) || !manifest_keeps(r->base, block) ||
            rows_of_day(manifest_blocks_of(&made, block->tenant), block) >=
                rows_of_day(manifest_blocks_of(r->base, block->tenant), block))
            continue;
        status_set(st, STATUS_DATA_LOSS, "%s/%s is missing, and its day lacks rows",
                   bucket_name(r->bucket), key_of_block(&block->id).text);
        recovery_report(&r->job->recovery, st);
        ok = vec_push(&r->next.asides, ((struct aside){*block, .reason = ASIDE_MISSING}), st);
    }
    manifest_release(&made);
    return ok;
}

static bool write_manifest(struct rebuilder *r, struct status *st) {
    struct recovery *recovery = &r->job->recovery;
    recovery->blocks = r->next.blocks.len;
    recovery->logs = r->next.logs.len;
    recovery->policy = r->next.policy;
    r->next.epoch = r->next.generation += GENERATIONS_TO_SPARE;
    struct manifest made = {0};
    bool ok = manifest_make(&r->next, &made, st) &&
              bucket_put(r->bucket, KEY_MANIFEST, buf_view(&made.bytes),
                         r->replaces ? &r->old.version : NULL, NULL, st) &&
              manifest_put_checkpoint(r->bucket, &made, st);
    manifest_release(&made);
    return ok;
}

bool rebuild_manifest(struct bucket *bucket, struct rebuilding *rebuilding,
                      const struct progress *progress, struct status *st) {
    struct cache *cache = cache_new(mem_limit() ? mem_limit() / 4 : 1 << 30, st);
    if (!cache)
        return false;
    struct catalog_options options = {.bucket = bucket, .cache = cache, .is_blank = true};
    struct rebuilder r = {bucket, rebuilding, progress, .catalog = catalog_open(&options, st)};
    bool ok = r.catalog && read_base(&r, st) && take_objects(&r, st) && check_rivals(&r, st) &&
              may_go_on(&r, st) && admit_candidates(&r, st) && find_losses(&r, st) &&
              may_go_on(&r, st) && write_manifest(&r, st);
    manifest_release(&r.next);
    vec_release(&r.candidates);
    vec_release(&r.survey);
    arena_release(&r.tenants);
    manifest_release(&r.old);
    manifest_release(&r.checkpoint);
    catalog_close(r.catalog);
    cache_free(cache);
    return ok;
}
