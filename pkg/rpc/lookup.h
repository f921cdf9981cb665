/* The addresses of a name. Any thread; it blocks for as long as the system's resolver does. */
#ifndef RPC_LOOKUP_H
#define RPC_LOOKUP_H
#include "pkg/base/intern.h"

/* Adds them as they are written in a URL: those of IPv4, or if there are none those of IPv6, as a
 * pod that has both is one pod. A name that has none is STATUS_NOT_FOUND. */
bool lookup_addresses(struct str host, struct strtab *out, struct status *st);
#endif
