/* A selection on a server, fornax or Pyroscope, as a side of a report. */
#ifndef REPORT_SERVER_H
#define REPORT_SERVER_H
#include "api/querier/v1/querier.pb-c.h"
#include "cmd/remote.h"
#include "cmd/report/side.h"
#include "querier/graph/view_options.h"

#define QUERIER_METHOD(name) "/querier.v1.QuerierService/" name

struct server_range {
    int64_t from, until; /* Unix nanoseconds */
};

struct server_side {
    struct report_side side; /* first, so that one points to the other; it has no source */
    const struct remote *remote;
    char *type_id, *selector; /* as requests have them */
    int64_t start, end;
    bool sum_snapshots;
    const void *response; /* the message that server_answer last made a table or details of */
    struct arena arena;   /* holds those, and every response */
};

/* Sets the fields that the requests for data share. */
#define SERVER_SELECT(request, server) \
    ((request)->profile_typeid = (server)->type_id, \
     (request)->label_selector = (server)->selector, (request)->start = (server)->start, \
     (request)->end = (server)->end, (request)->sum_snapshots = (server)->sum_snapshots)

/* Whether it is of snapshots, and their sum was not asked for. */
static inline bool server_side_wants_level(const struct server_side *server) {
    return !server->sum_snapshots && profile_type_is_level(&server->side.type);
}

/* For a command's `check`. */
bool server_side_check(const char *selector, struct server_range range, struct status *st);

/* It has no type yet, unless the selector's name is a whole profile type ID. Borrows `remote`. */
struct server_side *server_side_new(const struct remote *remote, const char *selector,
                                    struct server_range range, struct status *st);

/* Chooses among the types that the selection has. The default is the only one, else CPU time. */
bool server_side_choose_type(struct server_side *server, struct type_wish wish, struct status *st);
bool server_side_set_type(struct server_side *server, const struct profile_type *type,
                          struct status *st);

/* A response lasts as long as the side. */
void *server_side_call(struct server_side *server, const char *method, const void *request,
                       const ProtobufCMessageDescriptor *response_type, struct status *st);

/* The label sets of the selection: all labels, or only the one named. */
const Querier__V1__SeriesResponse *server_side_series(struct server_side *server, const char *label,
                                                      struct status *st);

/* It borrows the strings of `options`, which must end in NUL. */
Querier__V1__StackView server_view(const struct view_options *options);
#endif
