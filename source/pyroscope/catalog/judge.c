#include "source/pyroscope/catalog/judge.h"

#include "pkg/sys/log.h"
#include "source/pyroscope/read/ahead.h"
#include "source/pyroscope/read/layout.h"

struct datasets {
    VEC_OF(const struct dataset *);
};

struct court {
    const struct objects *objects;
    struct datasets blocks;   /* that may have another's rows, by family and then first time */
    VEC(int64_t) reach;       /* for each, the last time of those of its family up to it */
    struct datasets suspects; /* that one of those may cover, highest first */
    struct datasets covers;   /* of one suspect */
    struct discards dead;
    VEC(bool) found;
};

static uint32_t level_of(const struct dataset *dataset) {
    return dataset->object->trailer.level;
}

static int compare_ranks(const void *left, const void *right) {
    const struct dataset *a = *(const struct dataset *const *)left;
    const struct dataset *b = *(const struct dataset *const *)right;
    int order = COMPARE(level_of(b), level_of(a));
    order = order ? order : str_compare(a->object->ulid, b->object->ulid);
    return order ? order : COMPARE((uintptr_t)a, (uintptr_t)b);
}

static int compare_starts(const void *left, const void *right) {
    const struct dataset *a = *(const struct dataset *const *)left;
    const struct dataset *b = *(const struct dataset *const *)right;
    return a->family != b->family ? COMPARE(a->family, b->family)
                                  : COMPARE(a->about->times.min, b->about->times.min);
}

static int starts_later(const void *block, const void *suspect) {
    return compare_starts(block, suspect) > 0 ? 1 : -1;
}

static bool has_types_of(const struct trailer_dataset *all, const struct trailer_dataset *some) {
    for (uint32_t i = 0; all->type_count && i < some->type_count; i++) {
        uint32_t at = 0;
        while (at < all->type_count && !str_equal(all->types[at], some->types[i]))
            at++;
        if (at == all->type_count)
            return false;
    }
    return true;
}

/* Whether the block may have all of the suspect's rows, as far as their trailers tell. Two that are
 * both judged have been compared already. */
static bool may_cover(const struct dataset *block, const struct dataset *suspect) {
    const struct trailer_dataset *all = block->about, *some = suspect->about;
    if (block->killer || (block->is_judged && suspect->is_judged) ||
        !time_range_has(all->times, some->times.min) ||
        !time_range_has(all->times, some->times.max))
        return false;
    bool is_twin = level_of(block) == level_of(suspect) &&
                   str_compare(block->object->ulid, suspect->object->ulid) < 0 &&
                   time_range_equal(all->times, some->times);
    return (is_twin || level_of(block) > level_of(suspect)) &&
           block->object->trailer.shard == suspect->object->trailer.shard &&
           str_equal(all->tenant, some->tenant) && str_equal(all->service, some->service) &&
           has_types_of(all, some);
}

static bool find_reach(struct court *c, struct status *st) {
    if (!vec_resize(&c->reach, c->blocks.len, st))
        return false;
    for (size_t i = 0; i < c->blocks.len; i++) {
        int64_t own = c->blocks.at[i]->about->times.max;
        bool goes_on = i && c->blocks.at[i - 1]->family == c->blocks.at[i]->family;
        c->reach.at[i] = goes_on && c->reach.at[i - 1] > own ? c->reach.at[i - 1] : own;
    }
    return true;
}

/* Appends the blocks that may cover a suspect. */
static bool find_covers(const struct court *c, const struct dataset *suspect, struct datasets *out,
                        struct status *st) {
    size_t at = vec_seek(c->blocks.at, c->blocks.len, sizeof *c->blocks.at, &suspect, starts_later);
    while (at-- && c->blocks.at[at]->family == suspect->family &&
           c->reach.at[at] >= suspect->about->times.max)
        if (!cancel_step(0, st) ||
            (may_cover(c->blocks.at[at], suspect) && !vec_push(out, c->blocks.at[at], st)))
            return false;
    return true;
}

/* Leaves the highest first, and none twice. */
static void rank(struct datasets *datasets) {
    size_t kept = 0;
    vec_sort(datasets->at, datasets->len, sizeof *datasets->at, compare_ranks);
    for (size_t i = 0; i < datasets->len; i++)
        if (!kept || datasets->at[kept - 1] != datasets->at[i])
            datasets->at[kept++] = datasets->at[i];
    datasets->len = kept;
}

static bool has_strip(struct court *c, struct opened *all, struct opened *some,
                      const struct strip *strip, bool with_ids, bool *has, struct status *st) {
    struct cache_pin *pin = NULL;
    const int64_t *times = opened_times(some, strip->group, st);
    const struct hash128 *ids = NULL;
    c->found.len = 0;
    bool ok =
        times && vec_resize(&c->found, strip->end - strip->first, st) &&
        (!with_ids || (ids = group_column(opened_group(some, strip->group), COLUMN_ID, &pin, st)));
    if (ok)
        ok = opened_find(all,
                         (struct sought){&some->series->keys[strip->series], times + strip->first,
                                         ids ? ids + strip->first : NULL, c->found.len,
                                         .found = c->found.at},
                         st);
    *has = ok && !memchr(c->found.at, false, c->found.len);
    cache_unpin(pin);
    return ok;
}

static bool has_rows(struct court *c, struct opened *all, struct opened *some, bool with_ids,
                     bool *has, struct status *st) {
    bool ok = dataset_open_rows(some, st);
    *has = true;
    for (size_t i = 0; ok && *has && i < some->layout->len; i++)
        ok = has_strip(c, all, some, &some->layout->at[i], with_ids, has, st);
    return ok;
}

static bool covers(struct court *c, const struct dataset *block, const struct dataset *suspect,
                   bool *does, struct status *st) {
    struct opened all = {0}, some = {0};
    bool are_twins = level_of(block) == level_of(suspect);
    bool ok = dataset_open_series(suspect, &some, st) && dataset_open_series(block, &all, st) &&
              has_rows(c, &all, &some, are_twins, does, st) &&
              (!are_twins || !*does || has_rows(c, &some, &all, true, does, st));
    dataset_close(&all);
    dataset_close(&some);
    return ok;
}

static bool set_doubt(struct dataset *suspect, const struct status *doubt, struct status *st) {
    static struct log_limit limit;
    if (!doubt->code) {
        mem_free(suspect->doubt);
        suspect->doubt = NULL;
        return true;
    }
    if (!suspect->doubt && log_allowed(&limit))
        log_warn("cannot tell whether Pyroscope has compacted an object",
                 LOG_TEXT("object", suspect->object->name), LOG_TEXT("error", doubt->message));
    if (!suspect->doubt && !(suspect->doubt = mem_new(struct status, st)))
        return false;
    *suspect->doubt = *doubt;
    return true;
}

static bool try_suspect(struct court *c, struct dataset *suspect, struct status *st) {
    struct status doubt = {0};
    c->covers.len = 0;
    if (!find_covers(c, suspect, &c->covers, st))
        return false;
    rank(&c->covers);
    for (size_t i = 0; i < c->covers.len; i++) {
        const struct dataset *block = c->covers.at[i];
        bool is_dead;
        if (!covers(c, block, suspect, &is_dead, st)) {
            if (!is_fault_of_object(&suspect->object->blobs[0], st))
                return false;
            doubt = *st;
        } else if (is_dead) {
            suspect->killer = block->object;
            if (!object_has_live(suspect->object))
                discards_add(&c->dead, suspect->object);
            return set_doubt(suspect, &(struct status){0}, st);
        }
    }
    return (suspect->is_judged && !doubt.code) || set_doubt(suspect, &doubt, st);
}

static bool prefetch_covers(struct court *c, const struct dataset *const *suspects, size_t count,
                            struct cache_pins *pins, struct status *st) {
    size_t covered;
    c->covers.len = 0;
    for (size_t i = 0; i < count; i++)
        if (!find_covers(c, suspects[i], &c->covers, st))
            return false;
    rank(&c->covers);
    return !c->covers.len ||
           datasets_prefetch(c->covers.at, c->covers.len, true, &covered, pins, st);
}

static bool try_suspects(struct court *c, struct status *st) {
    bool ok = true;
    for (size_t first = 0, covered; ok && first < c->suspects.len; first += covered) {
        const struct dataset *const *suspects = c->suspects.at + first;
        struct cache_pins pins = {0};
        ok = datasets_prefetch(suspects, c->suspects.len - first, true, &covered, &pins, st) &&
             prefetch_covers(c, suspects, covered, &pins, st);
        for (size_t i = 0; ok && i < covered; i++)
            ok = try_suspect(c, (struct dataset *)suspects[i], st);
        cache_pins_release(&pins);
        discards_forget(&c->dead, dataset_cache(suspects[0]));
    }
    return ok;
}

/* Only datasets that meet these times can cover a new one, or be covered by it. */
static struct time_range times_of_new(const struct objects *objects) {
    struct time_range times = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < objects->len; i++)
        if (!objects->at[i]->is_judged)
            time_range_add(&times, objects->at[i]->times);
    return times;
}

static bool add_block(struct court *c, const struct dataset *dataset, struct status *st) {
    return !level_of(dataset) || vec_push(&c->blocks, dataset, st);
}

static bool add_suspect(struct court *c, const struct dataset *dataset, struct status *st) {
    c->covers.len = 0;
    return find_covers(c, dataset, &c->covers, st) &&
           (!(c->covers.len || dataset->doubt) || vec_push(&c->suspects, dataset, st));
}

static bool gather(struct court *c, struct time_range times,
                   bool (*add)(struct court *, const struct dataset *, struct status *),
                   struct status *st) {
    for (size_t i = 0; i < c->objects->len; i++) {
        const struct object *object = c->objects->at[i];
        if (object->is_v1 || !time_range_meets(object->times, times))
            continue;
        for (size_t j = 0; j < object->datasets.len; j++)
            if (!object->datasets.at[j].killer && !add(c, &object->datasets.at[j], st))
                return false;
    }
    return true;
}

bool judge_datasets(const struct objects *objects, struct status *st) {
    struct court c = {.objects = objects};
    struct time_range times = times_of_new(objects);
    bool ok =
        gather(&c, times, add_block, st) &&
        cancel_sort(c.blocks.at, c.blocks.len, sizeof *c.blocks.at, compare_starts, st) &&
        find_reach(&c, st) && gather(&c, times, add_suspect, st) &&
        cancel_sort(c.suspects.at, c.suspects.len, sizeof *c.suspects.at, compare_ranks, st) &&
        try_suspects(&c, st);
    for (size_t i = 0; ok && i < objects->len; i++) {
        struct object *object = objects->at[i];
        for (size_t j = 0; !object->is_judged && j < object->datasets.len; j++)
            object->datasets.at[j].is_judged = true;
        object->is_judged = true;
    }
    vec_release(&c.blocks);
    vec_release(&c.suspects);
    vec_release(&c.reach);
    vec_release(&c.covers);
    vec_release(&c.found);
    return ok;
}
