/* Finds what a request is for, and in which protocol, from its method, path and headers. */
#ifndef RPC_HTTP_RESOLVE_H
#define RPC_HTTP_RESOLVE_H
#include "pkg/rpc/http/reply.h"

/* Sets the call's endpoint and codings, and the reply's protocol, and has the call admitted. A
 * refusal is in the call's status, and in *http_status if its code does not tell that. */
bool resolve_request(struct call *call, struct reply *reply, bool checks_host, int *http_status);
#endif
