#include "pkg/rpc/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "pkg/base/str.h"

static bool is_v4(const union address *address) {
    return address->any.sa_family == AF_INET;
}

static const char *every_interface(void) {
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return "0.0.0.0";
    close(fd);
    return "::";
}

bool address_resolve(const char *text, union address *out, struct status *st) {
    struct str all = str_from(text);
    size_t colon = str_find_last(all, STR(":"));
    uint64_t port;
    if (colon >= NI_MAXHOST || !str_to_u64(str_slice(all, colon + 1, all.len), &port) ||
        port > UINT16_MAX)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.*s\" is not HOST:PORT", STR_ARG(all));
    struct str host = str_slice(all, 0, colon);
    if (str_has_prefix(host, STR("[")) && str_has_suffix(host, STR("]")))
        host = str_slice(host, 1, host.len - 1);
    char name[NI_MAXHOST];
    (void)snprintf(name, sizeof name, "%.*s", (int)host.len, host.ptr);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
    int error = getaddrinfo(*name ? name : every_interface(), NULL, &hints, &list);
    if (error)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "cannot resolve \"%.*s\": %s",
                           STR_ARG(host), gai_strerror(error));
    const struct addrinfo *chosen = list;
    for (const struct addrinfo *other = list->ai_next; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other;
    memset(out, 0, sizeof *out);
    memcpy(out, chosen->ai_addr, chosen->ai_family == AF_INET ? sizeof out->v4 : sizeof out->v6);
    freeaddrinfo(list);
    *(is_v4(out) ? &out->v4.sin_port : &out->v6.sin6_port) = htons((uint16_t)port);
    return true;
}

void address_format(const union address *address, char text[ADDRESS_TEXT_SIZE]) {
    char host[INET6_ADDRSTRLEN] = "";
    if (is_v4(address)) {
        (void)inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        (void)snprintf(text, ADDRESS_TEXT_SIZE, "%s:%u", host, ntohs(address->v4.sin_port));
    } else {
        (void)inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        (void)snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    }
}

bool address_is_loopback(const union address *address) {
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                          : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

/* A failure leaves its errno. */
static bool bind_and_listen(int fd, union address *address) {
    const int on = 1, off = 0;
    socklen_t size = is_v4(address) ? sizeof address->v4 : sizeof address->v6;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
        return false;
    if (!is_v4(address) && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) != 0)
        return false;
    if (bind(fd, &address->any, size) != 0 || listen(fd, SOMAXCONN) != 0)
        return false;
    return getsockname(fd, &address->any, &size) == 0;
}

bool address_listen(union address *address, int *fd, struct status *st) {
    *fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && bind_and_listen(*fd, address))
        return true;
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    char text[ADDRESS_TEXT_SIZE];
    address_format(address, text);
    return status_fail(st, STATUS_UNAVAILABLE, "cannot listen on %s: %s", text,
                       error == EADDRINUSE ? "address already in use" : strerror(error));
}
