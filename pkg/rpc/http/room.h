/* Which connection gives way when a port runs short. A stranger is a connection that has had no
 * request admitted but public ones: it needs no credentials, so it must not crowd out the rest. */
#ifndef RPC_HTTP_ROOM_H
#define RPC_HTTP_ROOM_H
#include "pkg/rpc/http/connection.h"

/* Whether one more connection may be opened. At the limit it closes the one that has been idle
 * longest, or else the stranger that has been quiet longest. */
bool room_for_connection(struct http_loop *loop);

/* Notes the memory that `c` holds now. */
void room_recount(struct connection *c);

/* Closes the strangers that hold the most, until together they are within their allowance. */
void room_trim_strangers(struct http_loop *loop);
#endif
