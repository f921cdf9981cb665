#include "store/maintain/sweep.h"

#include "pkg/sys/log.h"
#include "store/catalog/survey.h"
#include "tenant/upkeep.h"

struct findings {
    struct change change;
    struct survey junk; /* objects with no data, or from before the latest deletion */
};

static bool find_strays(struct catalog *catalog, const struct manifest *manifest,
                        const struct survey *survey, int64_t young, struct findings *out,
                        struct status *st) {
    for (size_t i = 0; i < survey->len; i++) {
        const struct surveyed *object = &survey->at[i];
        if (object->times.max >= young || manifest_mentions(manifest, &object->id) ||
            garbage_has(catalog_garbage(catalog), &object->id))
            continue;
        struct aside stray = {{.id = object->id, .size = object->size},
                              .reason = ASIDE_UNLISTED,
                              .form = object->is_log ? ASIDE_LOG : ASIDE_BARE_BLOCK};
        bool is_junk = !object->has_data || manifest_condemns(manifest, &object->id);
        if (is_junk ? !vec_push(&out->junk, *object, st)
                    : !vec_push(&out->change.add_aside, stray, st))
            return false;
    }
    return true;
}

/* Deleting its file is how an operator empties the quarantine. Rows that wait are not given up so,
 * and a block that was missing is remembered for as long as retention would keep it. */
static bool find_vanished(const struct manifest *manifest, const struct survey *survey,
                          struct asides *out, struct status *st) {
    for (size_t i = 0; i < manifest->asides.len; i++) {
        const struct aside *aside = &manifest->asides.at[i];
        bool is_awaited =
            aside->reason == ASIDE_WAITING ||
            (aside->reason == ASIDE_MISSING && manifest_keeps(manifest, &aside->meta));
        if (!is_awaited && !survey_find(survey, &aside->meta.id) && !vec_push(out, *aside, st))
            return false;
    }
    return true;
}

/* Every object that was found was begun before the epoch advances, so one that is still unlisted
 * afterwards can never be listed by its writer. */
static bool commit_findings(struct catalog *catalog, struct findings *found, struct status *st) {
    size_t strays = found->change.add_aside.len;
    found->change.advance_epoch = true;
    if (!catalog_commit(catalog, &found->change, st))
        return false;
    if (strays)
        log_warn("objects that the manifest does not list were put in the trash",
                 LOG_NUMBER("objects", strays));
    struct generation *newest = catalog_acquire(catalog);
    for (size_t i = 0; i < found->junk.len; i++)
        garbage_add(catalog_garbage(catalog),
                    (struct garbage_item){found->junk.at[i].id, found->junk.at[i].is_log,
                                          newest->manifest.generation});
    generation_release(newest);
    return true;
}

static bool try_to_sweep(struct catalog *catalog, int64_t young, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *manifest = &generation->manifest;
    struct survey survey = {0};
    struct findings found = {.change.generation = manifest->generation};
    bool ok = survey_take(catalog_options(catalog)->bucket, true, &survey, st) &&
              find_strays(catalog, manifest, &survey, young, &found, st) &&
              find_vanished(manifest, &survey, &found.change.remove_aside, st);
    if (ok && (found.junk.len || change_has_objects(&found.change)))
        ok = commit_findings(catalog, &found, st);
    change_release(&found.change);
    vec_release(&found.junk);
    vec_release(&survey);
    generation_release(generation);
    return ok;
}

bool sweep(struct catalog *catalog, int64_t young, struct status *st) {
    enum { MOST_TRIES = 16 };
    for (int tries = 1; !try_to_sweep(catalog, young, st); tries++)
        if (st->code != STATUS_ABORTED || tries == MOST_TRIES)
            return false;
    struct bucket *bucket = catalog_options(catalog)->bucket;
    return upkeep_sweep(bucket, young, st) && tenants_sweep(bucket, young, st);
}
