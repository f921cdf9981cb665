/* What the gate is asked. It borrows everything. */
#ifndef GATE_QUESTION_H
#define GATE_QUESTION_H
#include "pkg/model/profile_type.h"
#include "pkg/model/tree.h"

enum gate_side { GATE_OLD, GATE_NEW, GATE_SIDES };

struct gate_run {
    enum gate_side side;
    const struct tree *tree; /* any tree of one side, TREE_BY_NAME, whose total is not 0 */
    int64_t period;          /* 0 if unknown */
    const struct profile_type *type;
    double divisor; /* above 0: what makes its values comparable with those of other runs */
};

/* What a function is compared by. */
enum gate_basis {
    GATE_BY_BOTH,   /* by its share; and the whole by its value, where its scatter is known */
    GATE_BY_SHARES, /* the totals mean nothing */
    GATE_BY_VALUES, /* the runs do equal work at equal speed */
};

struct gate_question {
    const struct gate_run *runs; /* at least one of each side */
    size_t run_count;
    double threshold; /* like every growth and margin of a verdict, a fraction of the old whole */
    enum gate_basis basis;
};
#endif
