#include "store/maintain/verify.h"

#include "store/catalog/manifest_object.h"
#include "store/encoding/keys.h"
#include "store/maintain/block_check.h"
#include "store/maintain/merge.h"

struct verifier {
    struct catalog *catalog;
    struct verification *result;
    const struct progress *progress;
    int64_t done, total; /* bytes */
};

/* Quarantines the block, and lists a new one with its sound partitions. If the damaged block was
 * waiting, so is the new one. */
static bool salvage(const struct verifier *v, const struct block_meta *block, bool waits,
                    struct block_findings *findings, int64_t generation, struct status *st) {
    struct block_merge merge = {v->catalog, generation, .cancel = progress_cancel(v->progress)};
    struct change change = {.generation = generation};
    enum aside_reason reason = findings->is_missing ? ASIDE_MISSING : ASIDE_DAMAGED;
    bool ok = merge_partitions(&merge, block, &findings->sound, &change.add, st);
    if (ok && waits) {
        ok =
            vec_push(&change.remove_aside, ((struct aside){*block, .reason = ASIDE_WAITING}), st) &&
            asides_add_blocks(&change.add_aside, &change.add, ASIDE_WAITING, st);
        change.add.len = ok ? 0 : change.add.len;
    } else if (ok) {
        ok = vec_push(&change.remove, *block, st);
    }
    ok = ok && vec_push(&change.add_aside, ((struct aside){*block, .reason = reason}), st) &&
         catalog_commit(v->catalog, &change, st);
    catalog_abandon(v->catalog, &change);
    return ok;
}

/* A block that was just replaced seems to be missing. */
static bool deal_with_damage(const struct verifier *v, const struct block_meta *block, bool waits,
                             struct block_findings *findings, struct status *st) {
    if (!catalog_reload(v->catalog, st))
        return false;
    struct generation *newest = catalog_acquire(v->catalog);
    const struct manifest *manifest = &newest->manifest;
    bool ok = true;
    if (waits ? !!manifest_find_aside(manifest, &block->id)
              : manifest_has_block(manifest, &block->id)) {
        v->result->damaged++;
        block_findings_tell(findings, v->result->found, v->result->arg);
        ok = !v->result->drop_damaged ||
             salvage(v, block, waits, findings, manifest->generation, st);
    }
    generation_release(newest);
    return ok;
}

static bool verify_block(struct verifier *v, const struct block_meta *block, bool waits,
                         struct status *st) {
    struct block_findings findings = {0};
    v->result->blocks++;
    bool ok = block_examine(v->catalog, block, progress_cancel(v->progress), &findings, st) &&
              (!findings.damage.code || deal_with_damage(v, block, waits, &findings, st));
    block_findings_release(&findings);
    v->done += waits ? 0 : block->size;
    progress_report(v->progress, v->done, v->total);
    return ok;
}

static bool verify_log(const struct verifier *v, struct follower *follower, struct sealer *sealer,
                       struct head *head, struct status *st) {
    struct verification *result = v->result;
    result->logs++;
    struct head *sound = NULL;
    bool ok = cancel_check(progress_cancel(v->progress), st) &&
              follower_check_log(follower, head, &sound, st);
    /* If the log is not listed, it is the manifest that is lost. */
    if (!ok && st->code == STATUS_DATA_LOSS && catalog_lists_log(v->catalog, head)) {
        result->damaged++;
        result->found(result->arg, st->message);
        ok = !result->drop_damaged || sealer_salvage(sealer, sound, st);
    }
    head_release(sound);
    return ok;
}

static bool verify_blocks(struct verifier *v, struct status *st) {
    struct manifest manifest = {0};
    bool ok = catalog_copy_manifest(v->catalog, &manifest, st);
    v->total = block_metas_size(&manifest.blocks);
    progress_report(v->progress, 0, v->total);
    for (size_t i = 0; ok && i < manifest.blocks.len; i++)
        ok = verify_block(v, &manifest.blocks.at[i], false, st);
    for (size_t i = 0; ok && i < manifest.asides.len; i++)
        if (manifest.asides.at[i].reason == ASIDE_WAITING)
            ok = verify_block(v, &manifest.asides.at[i].meta, true, st);
    manifest_release(&manifest);
    return ok;
}

/* A damaged checkpoint is simply replaced by the manifest, which loses nothing. */
static bool verify_checkpoint(const struct verifier *v, struct status *st) {
    struct bucket *bucket = catalog_options(v->catalog)->bucket;
    struct manifest checkpoint = {0};
    bool is_sound = manifest_get(bucket, KEY_CHECKPOINT, &checkpoint, st);
    manifest_release(&checkpoint);
    if (is_sound || st->code != STATUS_DATA_LOSS)
        return is_sound || st->code == STATUS_NOT_FOUND;
    v->result->damaged++;
    v->result->found(v->result->arg, st->message);
    struct generation *newest = catalog_acquire(v->catalog);
    bool ok = !v->result->drop_damaged || manifest_put_checkpoint(bucket, &newest->manifest, st);
    generation_release(newest);
    return ok;
}

/* Blocks go first, since sealing a log reads those that overlap it. */
bool verify_all(struct catalog *catalog, struct follower *follower, struct sealer *sealer,
                struct verification *verification, const struct progress *progress,
                struct status *st) {
    struct verifier v = {catalog, verification, .progress = progress};
    if (!follower_catch_up(follower, clock_steady(), st) || !verify_checkpoint(&v, st) ||
        !verify_blocks(&v, st))
        return false;
    struct generation *generation = catalog_acquire(catalog);
    bool ok = true;
    for (size_t i = 0; ok && i < generation->manifest.logs.len; i++)
        ok = verify_log(&v, follower, sealer, generation->heads[i], st);
    generation_release(generation);
    return ok;
}
