#include "querier/cluster/peers.h"

#include "pkg/base/buf.h"
#include "pkg/rpc/lookup.h"
#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/thread.h"

METRIC(known_peers, METRIC_GAUGE, "fornax_peers", "Queriers that --peers resolves to.", NULL);

#define DNS_SCHEME "dns:///"
#define RESOLVE_INTERVAL (3 * CLOCK_SECOND)
#define REST (10 * CLOCK_SECOND)

struct members {
    struct strtab addresses;
    VEC(int64_t) resting_until; /* on the steady clock */
};

struct roster {
    char *host, *port; /* of a DNS target */
    pthread_t resolver;
    bool has_resolver;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool ending;
    struct members members;
};

static bool split_address(struct str address, struct str *host, struct str *port) {
    size_t colon = str_find_last(address, STR(":"));
    uint64_t number;
    *host = str_slice(address, 0, colon);
    *port = str_slice(address, host->len + 1, address.len);
    return colon != STR_NONE && host->len && !str_contains(*host, STR("/")) &&
           str_to_u64(*port, &number) && number > 0 && number <= UINT16_MAX;
}

bool peers_check_target(const char *target, struct status *st) {
    struct str rest = str_from(target), address, host, port;
    bool is_dns = str_take_prefix(&rest, STR(DNS_SCHEME)), more;
    do {
        more = str_cut(rest, ',', &address, &rest);
        if ((is_dns && more) || !split_address(str_trim(address), &host, &port))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "--peers takes " DNS_SCHEME
                               "NAME:PORT or HOST:PORT,..., not \"%.*s\"",
                               STR_ARG(str_from(target)));
    } while (more);
    return true;
}

static bool add_member(struct members *members, struct str address, struct status *st) {
    uint32_t id;
    return strtab_intern(&members->addresses, address, &id, st) &&
           vec_resize(&members->resting_until, members->addresses.len, st);
}

static void release_members(struct members *members) {
    strtab_release(&members->addresses);
    vec_release(&members->resting_until);
}

static bool look_up(const struct roster *roster, struct members *out, struct status *st) {
    struct strtab hosts = {0};
    struct buf address = {0};
    bool ok = lookup_addresses(str_from(roster->host), &hosts, st);
    for (size_t i = 0; ok && i < hosts.len; i++) {
        address.len = 0;
        buf_printf(&address, "%.*s:%s", STR_ARG(hosts.at[i]), roster->port);
        ok = buf_ok(&address, st) && add_member(out, buf_view(&address), st);
    }
    strtab_release(&hosts);
    buf_release(&address);
    return ok || status_wrap(st, "%s", roster->host);
}

/* With the lock held. Those that stay go on resting. */
static void replace_members(struct roster *roster, struct members *fresh) {
    struct members old = roster->members;
    for (uint32_t i = 0, known; i < fresh->addresses.len; i++)
        if (strtab_find(&old.addresses, fresh->addresses.at[i], &known))
            fresh->resting_until.at[i] = old.resting_until.at[known];
    roster->members = *fresh;
    *fresh = old;
    metric_set(&known_peers, (double)roster->members.addresses.len, NULL);
}

/* While DNS fails, the last answer stands. */
static void *keep_resolving(void *arg) {
    struct roster *roster = arg;
    for (bool ending = false, worked = true; !ending;) {
        struct members fresh = {0};
        struct status st;
        bool ok = look_up(roster, &fresh, &st);
        if (!ok && worked)
            log_warn("cannot resolve the peers", LOG_TEXT("error", st.message));
        worked = ok;
        int64_t next = clock_steady() + RESOLVE_INTERVAL;
        pthread_mutex_lock(&roster->lock);
        if (ok)
            replace_members(roster, &fresh);
        while (!roster->ending && clock_wait_until(&roster->wake, &roster->lock, next))
            continue;
        ending = roster->ending;
        pthread_mutex_unlock(&roster->lock);
        release_members(&fresh);
    }
    return NULL;
}

static bool start_roster(struct roster *roster, const char *target, struct status *st) {
    struct str rest = str_from(target), address, host, port;
    roster->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    roster->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (str_take_prefix(&rest, STR(DNS_SCHEME))) {
        (void)split_address(str_trim(rest), &host, &port); /* the target was checked */
        if (!(roster->host = mem_strdup(host.ptr, st)))
            return false;
        roster->port = roster->host + host.len + 1;
        roster->host[host.len] = roster->port[port.len] = '\0';
        roster->has_resolver =
            thread_start(&roster->resolver, "resolve", keep_resolving, roster, st);
        return roster->has_resolver;
    }
    while (rest.len) {
        str_cut(rest, ',', &address, &rest);
        if (!add_member(&roster->members, str_trim(address), st))
            return false;
    }
    metric_set(&known_peers, (double)roster->members.addresses.len, NULL);
    return true;
}

struct peers *peers_new(const struct peers_options *options, struct status *st) {
    if (!peers_check_target(options->target, st))
        return NULL;
    struct peers *peers = mem_new(struct peers, st);
    if (!peers)
        return NULL;
    peers->options = *options;
    peers->client = peer_client_new(&options->client, st);
    if (peers->client)
        peers->roster = mem_new(struct roster, st);
    if (peers->roster && start_roster(peers->roster, options->target, st))
        return peers;
    peers_free(peers);
    return NULL;
}

void peers_free(struct peers *peers) {
    if (!peers)
        return;
    struct roster *roster = peers->roster;
    if (roster && roster->has_resolver) {
        pthread_mutex_lock(&roster->lock);
        roster->ending = true;
        pthread_cond_signal(&roster->wake);
        pthread_mutex_unlock(&roster->lock);
        pthread_join(roster->resolver, NULL);
    }
    if (roster) {
        release_members(&roster->members);
        mem_free(roster->host);
    }
    mem_free(roster);
    peer_client_free(peers->client);
    mem_free(peers);
}

bool peers_list(struct peers *peers, struct strtab *out, struct status *st) {
    const struct members *members = &peers->roster->members;
    int64_t now = clock_steady();
    bool ok = true;
    pthread_mutex_lock(&peers->roster->lock);
    for (uint32_t i = 0, id; ok && i < members->addresses.len; i++)
        ok = members->resting_until.at[i] > now ||
             strtab_intern(out, members->addresses.at[i], &id, st);
    pthread_mutex_unlock(&peers->roster->lock);
    return ok;
}

void peers_rest(struct peers *peers, struct str address) {
    struct members *members = &peers->roster->members;
    uint32_t id;
    pthread_mutex_lock(&peers->roster->lock);
    if (strtab_find(&members->addresses, address, &id))
        members->resting_until.at[id] = clock_steady() + REST;
    pthread_mutex_unlock(&peers->roster->lock);
}
