#include "test/bench/origin.h"

#include "pkg/sys/file.h"

static double weight_of(const struct profile *profile, size_t sample) {
    int64_t value = profile->values.at[(sample + 1) * profile->types.len - 1];
    return value > 0 && profile->samples.at[sample].depth ? (double)value : 0;
}

/* `shares` average 1. The light ones are stacked from the front of `order`, the heavy from its
 * back. */
static void pair_up(struct origin *origin, double *shares, uint32_t *order, uint32_t count) {
    uint32_t light = 0, heavy = count;
    for (uint32_t i = 0; i < count; i++) {
        order[shares[i] < 1 ? light++ : --heavy] = i;
        origin->keep.at[i] = UINT32_MAX;
        origin->other.at[i] = i;
    }
    while (light && heavy < count) {
        uint32_t small = order[--light], large = order[heavy];
        origin->keep.at[small] = (uint32_t)(shares[small] * UINT32_MAX);
        origin->other.at[small] = large;
        shares[large] -= 1 - shares[small];
        if (shares[large] < 1)
            order[light++] = order[heavy++];
    }
}

static bool weigh(struct origin *origin, struct status *st) {
    uint32_t count = (uint32_t)origin->profile->samples.len;
    double *shares = mem_array(count, sizeof *shares, st), total = 0;
    uint32_t *order = shares ? mem_array(count, sizeof *order, st) : NULL;
    bool ok =
        order && vec_resize(&origin->keep, count, st) && vec_resize(&origin->other, count, st);
    for (uint32_t i = 0; i < count; i++)
        total += weight_of(origin->profile, i);
    ok = ok && (total > 0 || status_fail(st, STATUS_INVALID_ARGUMENT, "it has no samples"));
    for (uint32_t i = 0; ok && i < count; i++)
        shares[i] = weight_of(origin->profile, i) / total * count;
    if (ok)
        pair_up(origin, shares, order, count);
    mem_free(shares);
    mem_free(order);
    return ok;
}

bool origin_read(struct origin *origin, const char *path, struct status *st) {
    struct buf bytes = {0};
    bool ok =
        file_read(path, &bytes, st) &&
        format_read(buf_view(&bytes), &(struct format_options){0}, &origin->file, st) &&
        (origin->file.profiles.len || status_fail(st, STATUS_INVALID_ARGUMENT, "it is empty"));
    buf_release(&bytes);
    origin->profile = ok ? origin->file.profiles.at[0] : NULL;
    return (ok && weigh(origin, st)) || status_wrap(st, "%s", path);
}

void origin_release(struct origin *origin) {
    format_result_release(&origin->file);
    vec_release(&origin->keep);
    vec_release(&origin->other);
}

uint32_t origin_draw(const struct origin *origin, uint64_t *seed) {
    uint64_t random = hash_next(seed);
    uint32_t i = (uint32_t)((random >> 32) * origin->keep.len >> 32);
    return (uint32_t)random < origin->keep.at[i] ? i : origin->other.at[i];
}

/* For each entry of the origin's tables, its index in the excerpt plus 1. */
struct copier {
    const struct profile *from;
    struct profile *to;
    uint32_t *strings, *mappings, *functions, *locations;
};

/* Each of these replaces the origin's index by the excerpt's. */
static bool copy_string(const struct copier *c, uint32_t *string, struct status *st) {
    if (!c->strings[*string]) {
        if (!vec_push(&c->to->strings, c->from->strings.at[*string], st))
            return false;
        c->strings[*string] = (uint32_t)c->to->strings.len;
    }
    *string = c->strings[*string] - 1;
    return true;
}

static bool copy_mapping(const struct copier *c, uint32_t *mapping, struct status *st) {
    struct mapping m = c->from->mappings.at[*mapping];
    if (!c->mappings[*mapping]) {
        if (!copy_string(c, &m.file, st) || !copy_string(c, &m.build_id, st) ||
            !vec_push(&c->to->mappings, m, st))
            return false;
        c->mappings[*mapping] = (uint32_t)c->to->mappings.len;
    }
    *mapping = c->mappings[*mapping] - 1;
    return true;
}

static bool copy_line(const struct copier *c, struct line line, struct status *st) {
    struct function f = c->from->functions.at[line.function];
    if (!c->functions[line.function]) {
        if (!copy_string(c, &f.name, st) || !copy_string(c, &f.system_name, st) ||
            !copy_string(c, &f.file, st) || !copy_string(c, &f.kind, st) ||
            !vec_push(&c->to->functions, f, st))
            return false;
        c->functions[line.function] = (uint32_t)c->to->functions.len;
    }
    line.function = c->functions[line.function] - 1;
    return vec_push(&c->to->lines, line, st);
}

static bool copy_frame(const struct copier *c, uint32_t location, struct status *st) {
    if (!c->locations[location]) {
        struct location l = c->from->locations.at[location];
        for (uint32_t i = 0; i < l.line_count; i++)
            if (!copy_line(c, c->from->lines.at[l.first_line + i], st))
                return false;
        l.first_line = (uint32_t)c->to->lines.len - l.line_count;
        if (!copy_mapping(c, &l.mapping, st) || !vec_push(&c->to->locations, l, st))
            return false;
        c->locations[location] = (uint32_t)c->to->locations.len;
    }
    return vec_push(&c->to->frames, c->locations[location] - 1, st);
}

static bool copy_draw(const struct copier *c, const struct draw *draw, struct status *st) {
    const struct sample *from = &c->from->samples.at[draw->sample];
    struct sample sample = {.first_frame = (uint32_t)c->to->frames.len};
    if (draw->leaf != NO_LEAF && !copy_frame(c, draw->leaf, st))
        return false;
    for (uint32_t i = 0; i < from->depth; i++)
        if (!copy_frame(c, c->from->frames.at[from->first_frame + i], st))
            return false;
    sample.depth = (uint32_t)c->to->frames.len - sample.first_frame;
    return profile_add_sample(c->to, sample, &draw->value, st);
}

struct profile *origin_excerpt(const struct origin *origin, const struct draw *draws, size_t count,
                               struct status *st) {
    const struct profile *from = origin->profile;
    struct copier c = {.from = from};
    c.strings = mem_array(from->strings.len + from->mappings.len + from->functions.len +
                              from->locations.len,
                          sizeof *c.strings, st);
    bool ok = c.strings && (c.to = profile_new(st)) &&
              profile_add_type(c.to, STR("cpu"), STR("nanoseconds"), st);
    if (ok) {
        c.mappings = c.strings + from->strings.len;
        c.functions = c.mappings + from->mappings.len;
        c.locations = c.functions + from->functions.len;
        c.strings[0] = c.mappings[0] = 1;
        c.to->period_type = c.to->types.at[0];
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = copy_draw(&c, &draws[i], st);
    mem_free(c.strings);
    if (!ok)
        profile_free(c.to);
    return ok ? c.to : NULL;
}
