/* One profile, as every reader gives it: pprof's model, with indexes from 0 in place of IDs.
 * Readers guarantee that every index is in range, so nothing after them checks again. */
#ifndef MODEL_PROFILE_H
#define MODEL_PROFILE_H
#include "pkg/base/buf.h"
#include "pkg/base/intern.h"
#include "pkg/model/symbols.h"

struct value_type {
    uint32_t type, unit; /* strings */
};

struct profile_label {
    uint32_t name, value; /* strings */
};

/* Samples may share a run of `frames` or of `labels`. */
struct sample {
    uint32_t first_frame, depth; /* in `frames`, leaf first */
    uint32_t first_label, label_count;
};

struct profile {
    VEC(struct str) strings;      /* [0] is ""; they need not be distinct, nor valid UTF-8 */
    VEC(struct mapping) mappings; /* [0] is blank, for locations that have none */
    VEC(struct function) functions;
    VEC(struct line) lines;
    VEC(struct location) locations;
    struct ids frames; /* locations */
    VEC(struct profile_label) labels;

    VEC(struct value_type) types;
    VEC(struct sample) samples;
    VEC(int64_t) values;  /* types.len for each sample */
    VEC(int64_t) offsets; /* each sample's nanoseconds after `time`; empty if they are not timed */

    uint32_t default_type; /* a string: the name of one of `types`, or 0 */
    struct value_type period_type;
    int64_t period;
    int64_t time, duration; /* nanoseconds; 0 if unknown */
    double divisor; /* of a merged selection: its instance-seconds, or a level's instances; or 0 */
    bool foreign_clock; /* `time` is not Unix time: it may count from boot */

    uint32_t name; /* a string: the `__name__` that the format prescribes, or 0 */
    VEC(struct profile_label) own_labels; /* of the whole profile, such as OTLP's attributes */
    uint64_t dropped_samples;             /* left out by the reader, for a bad location */

    /* Strings point into these two. */
    struct arena text;
    struct buf source;

    /* Of the builder below, which finds only what it added itself. */
    struct hashindex string_index, function_index, location_index;
};

/* With its string 0 and its mapping 0. */
struct profile *profile_new(struct status *st);
void profile_free(struct profile *profile); /* accepts NULL */

static inline struct str profile_str(const struct profile *profile, uint32_t string) {
    return profile->strings.at[string];
}

/* The value of one of `own_labels`; empty if there is none. */
struct str profile_own_label(const struct profile *profile, const char *name);

/* The builder, for formats that have names where pprof has tables. Equal things get one index. */
bool profile_add_string(struct profile *profile, struct str s, uint32_t *string, struct status *st);
bool profile_add_type(struct profile *profile, struct str type, struct str unit, struct status *st);
bool profile_add_function(struct profile *profile, const struct function *function, uint32_t *index,
                          struct status *st);

/* A location of one line. Only `name` is needed. */
struct profile_frame {
    struct str name, file, kind;
    int64_t line;
    uint64_t flags; /* enum function_flags */
};
bool profile_add_frame(struct profile *profile, const struct profile_frame *frame,
                       uint32_t *location, struct status *st);

/* A copy of a location, with lines of its own, that is marked as inferred. */
bool profile_add_inferred(struct profile *profile, uint32_t location, uint32_t *copy,
                          struct status *st);

/* Fills in the stack of `sample` with a copy of `locations`, which are leaf first. */
bool profile_add_stack(struct profile *profile, const uint32_t *locations, size_t depth,
                       struct sample *sample, struct status *st);

/* Adds a label to `sample`, whose labels must be the last ones added. */
bool profile_add_label(struct profile *profile, struct str name, struct str value,
                       struct sample *sample, struct status *st);

/* `values` has one for each type. */
bool profile_add_sample(struct profile *profile, struct sample sample, const int64_t *values,
                        struct status *st);

/* What one file or request holds. {0} is empty. */
struct profile_list {
    VEC_OF(struct profile *);
};

/* A new profile, owned by the list. */
struct profile *profile_list_add(struct profile_list *list, struct status *st);
void profile_list_release(struct profile_list *list);
#endif
