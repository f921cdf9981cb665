/* Addresses to listen on. */
#ifndef RPC_ADDRESS_H
#define RPC_ADDRESS_H
#include <netinet/in.h>

#include "pkg/base/status.h"

enum { ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN + sizeof "[]:65535" };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* HOST:PORT, [V6]:PORT or :PORT. Of a name's addresses, one for IPv4 is preferred. */
bool address_resolve(const char *text, union address *out, struct status *st);

void address_format(const union address *address, char text[ADDRESS_TEXT_SIZE]);
bool address_is_loopback(const union address *address);

/* Gives a listening socket that does not block, and puts the bound port in `address`. */
bool address_listen(union address *address, int *fd, struct status *st);
#endif
