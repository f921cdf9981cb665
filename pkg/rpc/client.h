/* A blocking HTTP and Connect client, for fornax or Pyroscope. It keeps its connection between
 * calls. One thread at a time. */
#ifndef RPC_CLIENT_H
#define RPC_CLIENT_H
#include <protobuf-c/protobuf-c.h>

#include "pkg/base/arena.h"
#include "pkg/base/buf.h"
#include "pkg/base/cancel.h"

struct client_options { /* all but `url` may be NULL or 0; client_new copies them */
    const char *url;    /* http or https; it may have a path, which goes before every other */
    const char *tenant; /* X-Scope-OrgID */
    const char *token;  /* bearer */
    const char *username, *password;
    const char *const *headers; /* each "Name: value" */
    size_t header_count;
    const char *ca_file; /* in place of the system's certificates */
    int64_t timeout;     /* of each call, in nanoseconds */
};

struct client;

struct client *client_new(const struct client_options *options, struct status *st);
void client_free(struct client *client); /* accepts NULL */

/* In all three a refusal gives the server's code and message, made safe for a terminal, and a
 * server that cannot be reached is STATUS_UNAVAILABLE. */

/* A unary call of `method`, such as "/push.v1.PusherService/Push", with protobuf-c messages. The
 * response lies in `arena`. */
void *client_call(struct client *client, const char *method, const void *message,
                  const ProtobufCMessageDescriptor *response_type, struct arena *arena,
                  struct status *st);

/* The same in the wire format. It appends to `response`. */
bool client_call_raw(struct client *client, const char *method, struct str request_bytes,
                     struct buf *response, struct status *st);

/* A POST of `body`, or a GET if `content_type` is NULL. `target` is a path with its query string,
 * escaped as percent.h does. It appends to `response`. */
bool client_send(struct client *client, const char *target, const char *content_type,
                 struct str body, struct buf *response, struct status *st);

struct client_download {
    int fd;
    uint64_t max_size;           /* more is STATUS_OUT_OF_RANGE */
    int64_t patience;            /* under 1 KiB in so long is STATUS_DEADLINE_EXCEEDED */
    const struct cancel *cancel; /* may be NULL; it is heeded within a second */
};

/* A GET into a file. 404 is STATUS_NOT_FOUND. */
bool client_download(struct client *client, const char *target,
                     const struct client_download *download, struct status *st);
#endif
