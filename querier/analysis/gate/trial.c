#include "querier/analysis/gate/trial.h"

static bool open_run(const struct gate_run *from, struct trial_run *run, struct status *st) {
    const struct tree *tree = from->tree;
    for (int set = 0; set < TRIAL_SETS; set++) {
        run->self[set] = mem_array_raw(tree->count, sizeof *tree->self, st);
        if (!run->self[set])
            return false;
        memcpy(run->self[set], tree->self, tree->count * sizeof *tree->self);
    }
    return noise_sample_value(from, &run->sample_value, st);
}

/* Only a function of about the threshold's size can reach it by chance. */
static size_t count_comparisons(const struct trial *t) {
    size_t count = 0;
    for (uint32_t part = 0; part < t->parts.count; part += PART_KINDS)
        count += reading_mean(&t->seen[part].sides[GATE_NEW]) >
                 t->question->threshold * reading_mean(&t->seen[PART_WHOLE].sides[GATE_NEW]);
    return count;
}

bool trial_open(struct trial *t, const struct gate_question *question, struct status *st) {
    t->question = question;
    t->basis = question->basis;
    if (!parts_open(&t->parts, question, st) || !vec_resize(&t->runs, question->run_count, st))
        return false;
    for (size_t i = 0; i < t->runs.len; i++)
        if (!open_run(&question->runs[i], &t->runs.at[i], st))
            return false;
    for (int set = 0; set < TRIAL_SETS; set++)
        if (!(t->sums[set] = mem_array_raw(t->parts.count, sizeof *t->sums[set], st)))
            return false;
    t->seen = mem_array_raw(t->parts.count, sizeof *t->seen, st);
    if (!t->seen || !trial_read(t, TRIAL_LEFT, st))
        return false;
    t->whole = reading_mean(&t->seen[PART_WHOLE].sides[GATE_OLD]);
    t->sigmas = noise_sigmas(count_comparisons(t));
    return true;
}

void trial_release(struct trial *t) {
    for (int set = 0; set < TRIAL_SETS; set++) {
        for (size_t i = 0; i < t->runs.len; i++)
            mem_free(t->runs.at[i].self[set]);
        mem_free(t->sums[set]);
    }
    vec_release(&t->runs);
    mem_free(t->seen);
    parts_release(&t->parts);
    *t = (struct trial){0};
}

static void read_run(struct trial *t, size_t i, const int64_t *values) {
    const struct gate_run *run = &t->question->runs[i];
    const int64_t *steady = t->sums[TRIAL_STEADY];
    for (uint32_t part = 0; part < t->parts.count; part++) {
        struct trial_part *seen = &t->seen[part];
        struct reading *reading = &seen->sides[run->side];
        double value = (double)values[part], rest = (double)(steady[PART_WHOLE] - steady[part]);
        noise_read(reading, value / run->divisor, rest / run->divisor,
                   t->runs.at[i].sample_value / run->divisor);
        seen->recorded[run->side] += (value - seen->recorded[run->side]) / reading->runs;
    }
}

static bool sum_set(struct trial *t, size_t i, enum trial_set set, struct status *st) {
    return parts_sum(&t->parts, i, t->runs.at[i].self[set], t->sums[set], NULL, st);
}

bool trial_read(struct trial *t, enum trial_set set, struct status *st) {
    memset(t->seen, 0, t->parts.count * sizeof *t->seen);
    for (size_t i = 0; i < t->runs.len; i++) {
        if (!sum_set(t, i, TRIAL_STEADY, st) || (set != TRIAL_STEADY && !sum_set(t, i, set, st)))
            return false;
        read_run(t, i, t->sums[set]);
    }
    t->hottest = PART_OWN;
    for (uint32_t part = PART_OWN; part < t->parts.count; part += PART_KINDS)
        if (t->seen[part].sides[GATE_OLD].value > t->seen[t->hottest].sides[GATE_OLD].value)
            t->hottest = part;
    return true;
}

void trial_remove(struct trial *t, enum trial_set set, uint32_t part) {
    for (size_t i = 0; i < t->runs.len; i++)
        parts_clear(&t->parts, i, part, true, t->runs.at[i].self[set]);
}

static bool sum_within(struct trial *t, size_t i, uint32_t part, double *depths,
                       struct status *st) {
    size_t count = t->question->runs[i].tree->count;
    int64_t *self = mem_array_raw(count, sizeof *self, st);
    if (!self)
        return false;
    memcpy(self, t->runs.at[i].self[TRIAL_LEFT], count * sizeof *self);
    parts_clear(&t->parts, i, part, false, self);
    bool ok = parts_sum(&t->parts, i, self, t->sums[TRIAL_LEFT], depths, st);
    mem_free(self);
    return ok;
}

bool trial_look_into(struct trial *t, uint32_t part, double scale, double *growths, double *depths,
                     struct status *st) {
    size_t functions = t->parts.functions.len;
    const int64_t *sums = t->sums[TRIAL_LEFT];
    double *weights = mem_array(functions, sizeof *weights, st);
    bool ok = weights != NULL;
    for (size_t i = 0; ok && i < t->runs.len; i++) {
        const struct gate_run *run = &t->question->runs[i];
        bool is_new = run->side == GATE_NEW;
        double runs = t->seen[PART_WHOLE].sides[run->side].runs;
        double factor = (is_new ? 1 / scale : -1) / run->divisor / runs;
        ok = sum_within(t, i, part, is_new ? depths : NULL, st);
        for (uint32_t j = 0; ok && j < t->parts.count; j++)
            growths[j] += (double)sums[j] * factor;
        for (uint32_t j = 0; ok && is_new && j < functions; j++)
            weights[j] += (double)sums[part_of(j, PART_TOTAL)];
    }
    for (size_t i = 0; ok && i < functions; i++)
        depths[i] = weights[i] > 0 ? depths[i] / weights[i] : 0;
    mem_free(weights);
    return ok;
}
