#include "ingest/totals/totals.h"

#include <stdlib.h>

/* Which of a profile's sample types are the cumulative ones. */
struct pair {
    size_t at[TOTALS_TYPES];
};

static bool find_type(const struct profile *profile, const char *name, size_t *at) {
    for (*at = 0; *at < profile->types.len; ++*at)
        if (str_is(profile_str(profile, profile->types.at[*at].type), name))
            return true;
    return false;
}

static bool find_pair(const struct profile *profile, struct pair *out) {
    static const char *const names[][TOTALS_TYPES] = {{"alloc_objects", "alloc_space"},
                                                      {"contentions", "delay"}};
    *out = (struct pair){0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (find_type(profile, names[i][0], &out->at[0]) &&
            find_type(profile, names[i][1], &out->at[1]))
            return true;
    return false;
}

static int64_t *value_at(const struct profile *profile, size_t sample, size_t type) {
    return &profile->values.at[sample * profile->types.len + type];
}

bool totals_are_in(const struct profile *profile) {
    struct pair pair;
    if (profile->duration > 0 || profile->offsets.len || !find_pair(profile, &pair))
        return false;
    for (size_t i = 0; i < profile->samples.len; i++)
        if (*value_at(profile, i, pair.at[0]) < 0 || *value_at(profile, i, pair.at[1]) < 0)
            return false;
    return true;
}

bool totals_are_evident(const struct profile *profile) {
    size_t allocated, in_use;
    if (!find_type(profile, "alloc_space", &allocated) ||
        !find_type(profile, "inuse_space", &in_use))
        return false;
    for (size_t i = 0; i < profile->samples.len; i++)
        if (*value_at(profile, i, in_use) > *value_at(profile, i, allocated))
            return false;
    return true;
}

static uint64_t mix(uint64_t digest, uint64_t value) {
    uint64_t state = hash_next(&digest) ^ value;
    return hash_next(&state);
}

/* Of each of a profile's strings and locations. */
struct digests {
    uint64_t *strings, *locations;
};

/* Names count only where there is no address, as Go may call a generic function by the name of
 * another of its instances from one profile to the next. */
static uint64_t digest_location(const struct profile *profile, const uint64_t *strings,
                                const struct location *location) {
    uint64_t digest = location->address;
    for (size_t i = 0; !location->address && i < location->line_count; i++) {
        struct line line = profile->lines.at[location->first_line + i];
        digest = mix(digest, strings[profile->functions.at[line.function].name]);
        digest = mix(digest, (uint64_t)line.number);
    }
    return digest;
}

/* One allocation, which `strings` owns. */
static bool digest_symbols(const struct profile *profile, struct digests *out, struct status *st) {
    out->strings = mem_array(profile->strings.len + profile->locations.len, sizeof(uint64_t), st);
    if (!out->strings)
        return false;
    out->locations = out->strings + profile->strings.len;
    for (size_t i = 0; i < profile->strings.len; i++)
        out->strings[i] = hash_checksum(profile->strings.at[i]);
    for (size_t i = 0; i < profile->locations.len; i++)
        out->locations[i] = digest_location(profile, out->strings, &profile->locations.at[i]);
    return true;
}

static uint64_t digest_sample(const struct profile *profile, const struct digests *digests,
                              struct sample sample) {
    uint64_t digest = 0;
    for (size_t i = 0; i < sample.label_count; i++) { /* in any order */
        struct profile_label label = profile->labels.at[sample.first_label + i];
        digest += mix(digests->strings[label.name], digests->strings[label.value]);
    }
    for (size_t i = 0; i < sample.depth; i++)
        digest = mix(digest, digests->locations[profile->frames.at[sample.first_frame + i]]);
    return digest;
}

/* The first mapping of a pprof is its executable's. */
static uint64_t digest_program(const struct profile *profile, const struct digests *digests) {
    const struct mapping *mapping = &profile->mappings.at[profile->mappings.len > 1];
    return mix(mix(digests->strings[mapping->build_id], mapping->start), (uint64_t)profile->period);
}

static int compare_totals(const void *a, const void *b) {
    return COMPARE(((const struct total *)a)->stack, ((const struct total *)b)->stack);
}

/* A heap has a sample for each size that a stack allocates. */
static bool join_equal(struct totals *totals, struct status *st) {
    size_t kept = 0;
    vec_sort(totals->at, totals->len, sizeof *totals->at, compare_totals);
    for (size_t i = 0; i < totals->len; i++) {
        struct total total = totals->at[i];
        if (!kept || totals->at[kept - 1].stack != total.stack) {
            totals->at[kept++] = total;
            continue;
        }
        int64_t *sums = totals->at[kept - 1].values;
        for (size_t type = 0; type < TOTALS_TYPES; type++)
            if (__builtin_add_overflow(sums[type], total.values[type], &sums[type]))
                return status_fail(st, STATUS_INVALID_ARGUMENT,
                                   "the values of one stack add up to more than 63 bits");
    }
    totals->len = kept;
    return true;
}

bool totals_of(const struct profile *profile, struct totals *out, struct status *st) {
    struct pair pair;
    struct digests digests;
    (void)find_pair(profile, &pair);
    if (!vec_reserve(out, profile->samples.len, st) || !digest_symbols(profile, &digests, st))
        return false;
    out->program = digest_program(profile, &digests);
    for (size_t i = 0; i < profile->samples.len; i++) {
        struct total total = {
            digest_sample(profile, &digests, profile->samples.at[i]),
            {*value_at(profile, i, pair.at[0]), *value_at(profile, i, pair.at[1])}};
        if (total.values[0] || total.values[1])
            out->at[out->len++] = total;
    }
    mem_free(digests.strings);
    return join_equal(out, st);
}

/* jemalloc rounds its estimates and carries the remainder to the next stack, so a stack that has
 * allocated nothing more may lose 1. */
static bool has_fallen(const int64_t *now, const int64_t *was) {
    bool stands_still = llabs(now[0] - was[0]) <= 1 && llabs(now[1] - was[1]) <= 1;
    return !stands_still && (now[0] < was[0] || now[1] < was[1]);
}

bool totals_cover(const struct totals *later, const struct totals *earlier) {
    size_t at = 0;
    for (size_t i = 0; i < earlier->len; i++) {
        const struct total *was = &earlier->at[i];
        while (at < later->len && later->at[at].stack < was->stack)
            at++;
        if (at == later->len || later->at[at].stack != was->stack ||
            has_fallen(later->at[at].values, was->values))
            return false;
    }
    return later->program == earlier->program;
}

void totals_keep_highest(struct totals *later, const struct totals *earlier) {
    for (size_t at = 0, i = 0; i < earlier->len; at++) {
        if (later->at[at].stack != earlier->at[i].stack)
            continue;
        for (size_t type = 0; type < TOTALS_TYPES; type++)
            if (later->at[at].values[type] < earlier->at[i].values[type])
                later->at[at].values[type] = earlier->at[i].values[type];
        i++;
    }
}

/* Takes from a sample as much as is still owed for its stack. */
static void take(struct profile *profile, size_t sample, struct pair pair, struct total *owed) {
    for (size_t type = 0; type < TOTALS_TYPES; type++) {
        int64_t *value = value_at(profile, sample, pair.at[type]);
        int64_t taken = *value < owed->values[type] ? *value : owed->values[type];
        *value -= taken;
        owed->values[type] -= taken;
    }
}

bool totals_subtract(struct profile *profile, const struct totals *earlier, struct status *st) {
    struct pair pair;
    struct digests digests;
    (void)find_pair(profile, &pair);
    struct total *owed = mem_array(earlier->len, sizeof *owed, st);
    if (!owed || !digest_symbols(profile, &digests, st)) {
        mem_free(owed);
        return false;
    }
    for (size_t i = 0; i < earlier->len; i++)
        owed[i] = earlier->at[i];
    for (size_t i = 0; i < profile->samples.len; i++) {
        struct total key = {.stack = digest_sample(profile, &digests, profile->samples.at[i])};
        size_t at = vec_seek(owed, earlier->len, sizeof *owed, &key, compare_totals);
        if (at < earlier->len && owed[at].stack == key.stack)
            take(profile, i, pair, &owed[at]);
    }
    mem_free(digests.strings);
    mem_free(owed);
    return true;
}

void totals_remove(struct profile *profile) {
    struct pair pair;
    (void)find_pair(profile, &pair);
    size_t count = profile->types.len, kept = 0;
    for (size_t i = 0; i < profile->values.len; i++)
        if (i % count != pair.at[0] && i % count != pair.at[1])
            profile->values.at[kept++] = profile->values.at[i];
    profile->values.len = kept;
    profile->types.len = 0;
    for (size_t i = 0; i < count; i++)
        if (i != pair.at[0] && i != pair.at[1])
            profile->types.at[profile->types.len++] = profile->types.at[i];
}
