#include "pkg/rpc/lookup.h"

#include <netdb.h>
#include <stdio.h>

static bool add_family(const struct addrinfo *list, int family, struct strtab *out,
                       struct status *st) {
    for (; list; list = list->ai_next) {
        char number[NI_MAXHOST], text[NI_MAXHOST + 2];
        uint32_t id;
        if (list->ai_family != family || getnameinfo(list->ai_addr, list->ai_addrlen, number,
                                                     sizeof number, NULL, 0, NI_NUMERICHOST))
            continue;
        (void)snprintf(text, sizeof text, family == AF_INET ? "%s" : "[%s]", number);
        if (!strtab_intern(out, str_from(text), &id, st))
            return false;
    }
    return true;
}

bool lookup_addresses(struct str host, struct strtab *out, struct status *st) {
    char name[NI_MAXHOST];
    if (str_has_prefix(host, STR("[")))
        host = str_slice(host, 1, host.len - 1);
    (void)snprintf(name, sizeof name, "%.*s", (int)host.len, host.ptr);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
    int error = getaddrinfo(name, NULL, &hints, &list);
    if (error) {
        bool has_none = error == EAI_NONAME || error == EAI_NODATA;
        return status_fail(st, has_none ? STATUS_NOT_FOUND : STATUS_UNAVAILABLE,
                           "cannot resolve the name: %s", gai_strerror(error));
    }
    bool ok =
        add_family(list, AF_INET, out, st) && (out->len || add_family(list, AF_INET6, out, st));
    freeaddrinfo(list);
    return ok;
}
