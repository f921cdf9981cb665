/* What one side of an answer rests on. */
#ifndef MODEL_COVERAGE_H
#define MODEL_COVERAGE_H
#include <stdbool.h>
#include <stdint.h>

enum { UNNAMED_MAX_FILES = 8, UNNAMED_NAME_SIZE = 48 };

/* What is shown by addresses, for want of the files that would name them. */
struct unnamed {   /* {0} is nothing */
    int64_t value; /* of the stacks with such a frame */
    uint32_t file_count;
    char files[UNNAMED_MAX_FILES][UNNAMED_NAME_SIZE]; /* the first by name; long ones are cut */
};

struct coverage { /* {0} has no profiles */
    uint64_t profiles, series;
    int64_t first, last;    /* the times of its profiles, in Unix nanoseconds */
    double seconds;         /* that they cover, added up over the instances */
    int64_t removed;        /* the value that the view took away */
    bool is_level;          /* values are means over time, and not sums */
    struct unnamed unnamed; /* before the view */
};
#endif
