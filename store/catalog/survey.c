#include "store/catalog/survey.h"

#include <stdlib.h>

#include "store/block/block_describe.h"
#include "store/catalog/manifest_object.h"
#include "store/encoding/id.h"
#include "store/encoding/keys.h"

static void join(struct surveyed *into, const struct surveyed *more) {
    into->has_data |= more->has_data;
    into->has_count |= more->has_count;
    into->size += more->size;
    time_range_add(&into->times, more->times);
}

static bool note_entry(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct survey *survey = arg;
    struct str key = str_from(entry->key);
    struct surveyed found = {.is_log = !str_has_prefix(key, STR(KEY_BLOCKS)),
                             .times = {entry->modified, entry->modified}};
    if (!key_id(entry->key, &found.id) || (key_log_group(entry->key) && headlog_is_end(entry)))
        return true;
    found.has_count = str_has_prefix(key, STR(KEY_COUNTS));
    found.size = found.has_count ? 0 : (int64_t)entry->size;
    found.has_data = found.size || !found.is_log;
    if (!survey->len || !hash128_equal(&survey->at[survey->len - 1].id, &found.id))
        return vec_push(survey, found, st);
    join(&survey->at[survey->len - 1], &found);
    return true;
}

bool survey_take(struct bucket *bucket, bool with_logs, struct survey *out, struct status *st) {
    if (!bucket_list(bucket, KEY_BLOCKS, note_entry, out, st) ||
        (with_logs && !bucket_list(bucket, KEY_LOGS, note_entry, out, st)) ||
        !bucket_list(bucket, KEY_COUNTS, note_entry, out, st))
        return false;
    vec_sort(out->at, out->len, sizeof *out->at, id_compare);
    size_t count = 0;
    for (size_t i = 0; i < out->len; i++) {
        if (count && hash128_equal(&out->at[count - 1].id, &out->at[i].id))
            join(&out->at[count - 1], &out->at[i]);
        else
            out->at[count++] = out->at[i];
    }
    out->len = count;
    return true;
}

const struct surveyed *survey_find(const struct survey *survey, const struct hash128 *id) {
    return survey->len ? bsearch(id, survey->at, survey->len, sizeof *survey->at, id_compare)
                       : NULL;
}

struct inquiry {
    struct bucket *bucket;
    bool with_logs;
    const struct manifest *before, *after; /* the survey */
    struct survey survey;
};

static bool has_gone_back(const struct inquiry *q, const char *proof, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS,
                       "%s/" KEY_MANIFEST " is older than %s, so an earlier one was put back; "
                       "restore a backup only into an empty place, or else " REBUILD_ADVICE,
                       bucket_name(q->bucket), proof);
}

static bool is_listed_but_gone(const struct inquiry *q, const struct hash128 *id) {
    bool is_listed =
        (manifest_has_block(q->before, id) && manifest_has_block(q->after, id)) ||
        (q->with_logs && manifest_has_log(q->before, id) && manifest_has_log(q->after, id));
    return is_listed && !survey_find(&q->survey, id);
}

static bool is_anything_gone(const struct inquiry *q) {
    bool gone = false;
    for (size_t i = 0; !gone && i < q->after->blocks.len; i++)
        gone = is_listed_but_gone(q, &q->after->blocks.at[i].id);
    for (size_t i = 0; !gone && i < q->after->logs.len; i++)
        gone = is_listed_but_gone(q, &q->after->logs.at[i].id);
    return gone;
}

/* What a block replaces is deleted only once the block is listed. */
static bool check_sources(const struct inquiry *q, const struct surveyed *block,
                          struct status *st) {
    struct block_description about = {0};
    bool ok = true;
    if (!block_describe(q->bucket, &block->id, block->size, &about, st))
        ok = st->code == STATUS_DATA_LOSS || st->code == STATUS_NOT_FOUND;
    else
        for (size_t i = 0; ok && i < about.footer.sources.len; i++)
            ok = !is_listed_but_gone(q, &about.footer.sources.at[i]) ||
                 has_gone_back(q, key_of_block(&block->id).text, st);
    block_description_release(&about);
    return ok;
}

/* A block is written before the commit that lists it, and a log gets data only after that. */
static bool check_objects(const struct inquiry *q, struct status *st) {
    bool is_suspect = is_anything_gone(q);
    for (size_t i = 0; i < q->survey.len; i++) {
        const struct surveyed *object = &q->survey.at[i];
        if (!(object->has_data || object->has_count) || manifest_mentions(q->after, &object->id))
            continue;
        int64_t begun = id_generation(&object->id);
        if (begun + object->is_log > q->after->generation)
            return has_gone_back(q, (object->is_log ? key_of_log : key_of_block)(&object->id).text,
                                 st);
        if (is_suspect && !object->is_log && begun >= q->after->epoch &&
            !check_sources(q, object, st))
            return false;
    }
    return true;
}

/* 0 if there is no sound one. */
static bool read_checkpoint(struct bucket *bucket, int64_t *generation, struct status *st) {
    struct manifest checkpoint = {0};
    bool found = manifest_get(bucket, KEY_CHECKPOINT, &checkpoint, st);
    *generation = found ? checkpoint.generation : 0;
    manifest_release(&checkpoint);
    return found || st->code == STATUS_NOT_FOUND || st->code == STATUS_DATA_LOSS;
}

/* The manifest is read last, so that what other processes do meanwhile proves nothing. */
bool survey_check_manifest(struct catalog *catalog, bool with_logs, struct status *st) {
    struct generation *before = catalog_acquire(catalog);
    struct inquiry q = {catalog_options(catalog)->bucket, with_logs, .before = &before->manifest};
    int64_t checkpoint;
    bool ok = read_checkpoint(q.bucket, &checkpoint, st) &&
              survey_take(q.bucket, with_logs, &q.survey, st) &&
              (!catalog_is_shared(catalog) || catalog_reload(catalog, st));
    struct generation *after = catalog_acquire(catalog);
    q.after = &after->manifest;
    if (ok)
        ok = checkpoint > q.after->generation ? has_gone_back(&q, "its " KEY_CHECKPOINT, st)
                                              : check_objects(&q, st);
    generation_release(after);
    generation_release(before);
    vec_release(&q.survey);
    return ok;
}
