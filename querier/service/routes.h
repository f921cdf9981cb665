/* The plain HTTP routes, as docs/api.md describes them. */
#ifndef SERVICE_ROUTES_H
#define SERVICE_ROUTES_H
#include "querier/service/context.h"

/* render.c: Pyroscope's own */
bool route_render(struct context *context, const struct route_request *request,
                  struct route_response *response, struct status *st);
bool route_render_diff(struct context *context, const struct route_request *request,
                       struct route_response *response, struct status *st);
bool route_label_values(struct context *context, const struct route_request *request,
                        struct route_response *response, struct status *st);

/* export.c */
bool route_export(struct context *context, const struct route_request *request,
                  struct route_response *response, struct status *st);
bool route_node_graph(struct context *context, const struct route_request *request,
                      struct route_response *response, struct status *st);
#endif
