/* The parts of a program that the gate compares: sets of stacks, numbered alike in every run.
 *
 * A function that only one side has is no part by itself, and its cost goes to its nearest caller
 * that both have. So renaming, inlining or extracting a function changes no part. */
#ifndef GATE_PARTS_H
#define GATE_PARTS_H
#include "querier/analysis/gate/question.h"

enum part_kind {
    PART_TOTAL, /* the stacks that have the function */
    /* Its own, and its calls of whatever it also reaches through a one-sided function. */
    PART_REWRITTEN,
    PART_OWN, /* the stacks that end in it, or in one-sided functions below it */
    PART_KINDS,
};

/* Function 0 is the root, which has no name. */
enum { PART_WHOLE = 0 };

static inline uint32_t part_of(uint32_t function, enum part_kind kind) {
    return function * PART_KINDS + kind;
}

static inline enum part_kind part_kind(uint32_t part) {
    return (enum part_kind)(part % PART_KINDS);
}

struct parts_function {
    struct str name;
    bool is_in[GATE_SIDES];
};

struct parts { /* {0} may be released */
    VEC(struct parts_function) functions;
    VEC(struct parts_run) runs;
    uint32_t count;
    int64_t *below; /* scratch, for each node */
    bool *inside;   /* likewise */
    uint32_t *ends; /* scratch, for each part */
};

static inline const struct parts_function *parts_function(const struct parts *parts,
                                                          uint32_t part) {
    return &parts->functions.at[part / PART_KINDS];
}

static inline bool parts_is_shared(const struct parts *parts, uint32_t part) {
    const struct parts_function *function = parts_function(parts, part);
    return function->is_in[GATE_OLD] && function->is_in[GATE_NEW];
}

/* It borrows the trees. Release it either way. */
bool parts_open(struct parts *parts, const struct gate_question *question, struct status *st);
void parts_release(struct parts *parts);

/* Sets the sum of each part, from a value for each node of that run; one-sided functions get their
 * totals too. Unless `depths` is NULL, each function's depth times its total is added to it. */
bool parts_sum(struct parts *parts, size_t run, const int64_t *self, int64_t *sums, double *depths,
               struct status *st);

/* Clears the values of the nodes that are in the part, or else of those that are not. */
void parts_clear(struct parts *parts, size_t run, uint32_t part, bool inside, int64_t *self);
#endif
