#include "pkg/rpc/http/room.h"

#include "pkg/sys/log.h"

static bool goes_before(const struct connection *a, const struct connection *b) {
    return connection_is_idle(a) != connection_is_idle(b) ? connection_is_idle(a)
                                                          : a->last_active <= b->last_active;
}

bool room_for_connection(struct http_loop *loop) {
    if (loop->connection_count < loop->site->options.limits.max_connections)
        return true;
    struct connection *first = NULL, *c;
    LIST_FOREACH(c, &loop->connections, link) {
        if ((connection_is_idle(c) || !c->is_known) && (!first || goes_before(c, first)))
            first = c;
    }
    if (first)
        connection_close(first);
    return first != NULL;
}

void room_recount(struct connection *c) {
    size_t held = 0;
    if (!c->is_known) {
        held = c->in.cap + c->out.cap;
        const struct exchange *x;
        LIST_FOREACH(x, &c->exchanges, link) {
            held += exchange_size(x);
        }
    }
    c->loop->held_by_strangers += held - c->held_as_stranger;
    c->held_as_stranger = held;
}

void room_trim_strangers(struct http_loop *loop) {
    static struct log_limit limit;
    size_t allowance = site_strangers_allowance();
    while (loop->held_by_strangers > allowance) {
        struct connection *largest = LIST_FIRST(&loop->connections), *c;
        LIST_FOREACH(c, &loop->connections, link) {
            if (c->held_as_stranger > largest->held_as_stranger)
                largest = c;
        }
        if (log_allowed(&limit))
            log_warn("connection closed: requests without credentials hold more than their part "
                     "of --memory-limit",
                     LOG_TEXT("client", largest->client), LOG_NUMBER("allowed_bytes", allowance));
        connection_close(largest);
    }
}
