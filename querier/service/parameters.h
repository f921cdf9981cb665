/* Reading a route's parameters into the fields of a query, which fields.h then checks. What these
 * give lives in the arena. A bad parameter is STATUS_INVALID_ARGUMENT, and the message names it. */
#ifndef SERVICE_PARAMETERS_H
#define SERVICE_PARAMETERS_H
#include "querier/service/fields.h"

struct parameters {
    const struct route_request *request;
    struct arena *arena;
    int64_t now; /* read once, so that all times agree */
};

struct parameters parameters_of(const struct context *context, const struct route_request *request);

/* The first of that name; empty without one. */
char *parameters_text(struct parameters from, const char *name, struct status *st);

/* All of that name. */
bool parameters_texts(struct parameters from, const char *name, struct texts *out,
                      struct status *st);

/* In milliseconds. If it is absent, *out stays as it is. */
bool parameters_time(struct parameters from, const char *name, int64_t *out, struct status *st);

/* From `least` to `most`; 0 if it is absent. */
bool parameters_integer(struct parameters from, const char *name, int64_t least, int64_t most,
                        int64_t *out, struct status *st);

/* The place of its value in `choices`, which ends with NULL; 0 if it is absent. */
bool parameters_choice(struct parameters from, const char *name, const char *const *choices,
                       int *out, struct status *st);

/* "true" or "false"; false if it is absent. */
bool parameters_switch(struct parameters from, const char *name, bool *out, struct status *st);

/* The names of the parameters that make one selection. */
struct selection_names {
    const char *query, *from, *until;
};

/* Sets the type, the selector, `sum_snapshots`, and those ends of the range that are given. The
 * query is a selector whose name is the profile type. */
bool parameters_selection(struct parameters from, struct selection_names names,
                          struct side_fields *out, struct status *st);

/* Sets the view, the call site and the lists of IDs. */
bool parameters_filters(struct parameters from, struct side_fields *out, struct status *st);
#endif
