#include "pkg/rpc/peer.h"

#include <ctype.h>
#include <sys/queue.h>

#include "pkg/base/mem.h"
#include "pkg/rpc/grpc/core.h"
#include "pkg/rpc/tenant.h"
#include "pkg/sys/file.h"
#include "pkg/sys/pool.h"

#define UNUSED_CHANNEL_LIFE (10 * CLOCK_MINUTE)
#define CANCEL_POLL (10 * CLOCK_MILLISECOND)

/* A pod that comes back should be used again soon, and one that is frozen should be found out. */
enum {
    FIRST_BACKOFF_MS = 100,
    LONGEST_BACKOFF_MS = 1000,
    CONNECT_TIMEOUT_MS = 5000,
    KEEPALIVE_MS = 10000,
};

struct channel {
    grpc_channel *handle;
    size_t users;
    int64_t last_used;
    LIST_ENTRY(channel) link;
    char target[];
};

struct peer_client {
    grpc_channel_credentials *credentials;
    struct buf authorization;
    char *server_name;
    pthread_mutex_t lock;
    LIST_HEAD(, channel) channels;
};

struct outgoing {
    size_t tag;
    struct channel *channel;
    grpc_call *handle;
    grpc_metadata sent[2];
    grpc_metadata_array headers, trailers;
    grpc_byte_buffer *response;
    grpc_status_code code;
    grpc_slice details;
    LIST_ENTRY(outgoing) link;
};

struct peer_group {
    struct peer_client *client;
    const struct cancel *cancel;
    grpc_completion_queue *queue;
    LIST_HEAD(, outgoing) calls;
};

static bool set_token(struct peer_client *client, const char *token, struct status *st) {
    if (!token)
        return true;
    for (const char *c = token; *c; c++)
        if (!isgraph((uint8_t)*c))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the peer token must be ASCII, without spaces or line breaks");
    buf_printf(&client->authorization, "Bearer %s", token);
    return buf_ok(&client->authorization, st);
}

static bool read_roots(const char *path, struct buf *roots, struct status *st) {
    if (!file_read(path, roots, st))
        return false;
    if (!strstr(buf_terminated(roots), "-----BEGIN CERTIFICATE-----"))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s holds no PEM certificate", path);
    return true;
}

static bool set_credentials(struct peer_client *client, const struct peer_options *options,
                            struct status *st) {
    if (!options->tls) {
        client->credentials = grpc_insecure_credentials_create();
        return true;
    }
    struct buf roots = {0};
    if (options->ca_file && !read_roots(options->ca_file, &roots, st)) {
        buf_release(&roots);
        return false;
    }
    client->credentials = grpc_ssl_credentials_create(roots.ptr, NULL, NULL, NULL);
    buf_release(&roots);
    if (!options->server_name)
        return true;
    client->server_name = mem_strdup(options->server_name, st);
    return client->server_name != NULL;
}

struct peer_client *peer_client_new(const struct peer_options *options, struct status *st) {
    struct peer_client *client = mem_new(struct peer_client, st);
    if (!client)
        return NULL;
    core_start();
    client->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (set_token(client, options->token, st) && set_credentials(client, options, st))
        return client;
    peer_client_free(client);
    return NULL;
}

static void close_channels(struct peer_client *client, int64_t unused_since) {
    for (struct channel *channel = LIST_FIRST(&client->channels), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        if (channel->users || channel->last_used > unused_since)
            continue;
        LIST_REMOVE(channel, link);
        grpc_channel_destroy(channel->handle);
        mem_free(channel);
    }
}

void peer_client_free(struct peer_client *client) {
    if (!client)
        return;
    close_channels(client, INT64_MAX);
    if (client->credentials)
        grpc_channel_credentials_release(client->credentials);
    core_stop();
    buf_release(&client->authorization);
    mem_free(client->server_name);
    mem_free(client);
}

static struct channel *open_channel(struct peer_client *client, const char *address,
                                    struct status *st) {
    struct channel *channel = mem_array(1, sizeof *channel + strlen(address) + 1, st);
    if (!channel)
        return NULL;
    memcpy(channel->target, address, strlen(address) + 1);
    grpc_arg args[] = {
        core_number_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        core_number_arg(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        core_number_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        core_number_arg(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
        core_number_arg(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, LONGEST_BACKOFF_MS),
        core_number_arg(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, FIRST_BACKOFF_MS),
        core_number_arg(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, LONGEST_BACKOFF_MS),
        /* Despite its name, the core takes this as the time that connecting may take. */
        core_number_arg(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, CONNECT_TIMEOUT_MS),
        core_number_arg(GRPC_ARG_KEEPALIVE_TIME_MS, KEEPALIVE_MS),
        core_number_arg(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, KEEPALIVE_MS),
        core_number_arg(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        {.type = GRPC_ARG_STRING,
         .key = (char *)GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
         .value.string = client->server_name},
    };
    grpc_channel_args list = {COUNT_OF(args) - !client->server_name, args};
    channel->handle = grpc_channel_create(address, client->credentials, &list);
    LIST_INSERT_HEAD(&client->channels, channel, link);
    return channel;
}

static struct channel *take_channel(struct peer_client *client, const char *address,
                                    struct status *st) {
    int64_t now = clock_steady();
    pthread_mutex_lock(&client->lock);
    struct channel *channel = LIST_FIRST(&client->channels);
    while (channel && strcmp(channel->target, address) != 0)
        channel = LIST_NEXT(channel, link);
    if (!channel)
        channel = open_channel(client, address, st);
    if (channel) {
        channel->users++;
        channel->last_used = now;
    }
    close_channels(client, now - UNUSED_CHANNEL_LIFE);
    pthread_mutex_unlock(&client->lock);
    return channel;
}

struct peer_group *peer_group_new(struct peer_client *client, const struct cancel *cancel,
                                  struct status *st) {
    struct peer_group *group = mem_new(struct peer_group, st);
    if (group)
        *group = (struct peer_group){.client = client,
                                     .cancel = cancel,
                                     .queue = grpc_completion_queue_create_for_next(NULL)};
    return group;
}

static void cancel_calls(struct peer_group *group) {
    struct outgoing *out;
    LIST_FOREACH(out, &group->calls, link) {
        grpc_call_cancel(out->handle, NULL);
    }
}

void peer_group_free(struct peer_group *group) {
    if (!group)
        return;
    cancel_calls(group);
    for (struct peer_reply reply; peer_group_next(group, 0, &reply);)
        buf_release(&reply.body);
    core_close_queue(group->queue);
    mem_free(group);
}

static void send_call(struct peer_group *group, struct outgoing *out,
                      const struct peer_request *request, struct str tenants, struct buf *body) {
    int64_t deadline = group->cancel ? group->cancel->deadline : 0, now = clock_steady();
    if (request->timeout && request->timeout < (deadline ? deadline : INT64_MAX) - now)
        deadline = now + request->timeout;
    grpc_slice method = core_slice(str_from(request->method));
    out->handle = grpc_channel_create_call(out->channel->handle, NULL, 0, group->queue, method,
                                           NULL, core_deadline(deadline), NULL);
    grpc_slice_unref(method);

    struct str authorization = buf_view(&group->client->authorization);
    out->sent[0].key = grpc_slice_from_static_string("x-scope-orgid");
    out->sent[0].value = core_slice(tenants);
    out->sent[1].key = grpc_slice_from_static_string("authorization");
    out->sent[1].value = core_slice(authorization);
    grpc_byte_buffer *message = core_give_message(body);
    const grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA,
         .data.send_initial_metadata = {.count = authorization.len ? 2 : 1, .metadata = out->sent}},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = message},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&out->headers}},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&out->response}},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&out->trailers, &out->code, &out->details, NULL}},
    };
    core_start_batch(out->handle, ops, COUNT_OF(ops), out);
    grpc_byte_buffer_destroy(message);
}

bool peer_group_start(struct peer_group *group, const struct peer_request *request,
                      struct status *st) {
    struct buf tenants = {0}, body = {0};
    bool ok = false;
    for (size_t i = 0; i < request->tenant_count; i++) {
        if (!tenant_check(request->tenants[i], st))
            goto done;
        buf_text(&tenants, i ? "|" : "");
        buf_str(&tenants, request->tenants[i]);
    }
    buf_str(&body, request->body);
    if (!buf_ok(&tenants, st) || !buf_ok(&body, st))
        goto done;
    struct outgoing *out = mem_new(struct outgoing, st);
    if (!out)
        goto done;
    out->channel = take_channel(group->client, request->address, st);
    if (!out->channel) {
        mem_free(out);
        goto done;
    }
    out->tag = request->tag;
    LIST_INSERT_HEAD(&group->calls, out, link);
    send_call(group, out, request, buf_view(&tenants), &body);
    ok = true;
done:
    buf_release(&tenants);
    buf_release(&body);
    return ok;
}

static void collect(struct peer_group *group, struct outgoing *out, struct peer_reply *reply) {
    *reply = (struct peer_reply){.tag = out->tag};
    struct str details = core_view(&out->details);
    if (out->code != GRPC_STATUS_OK)
        status_set(&reply->status, (enum status_code)out->code, "peer %s: %.*s",
                   out->channel->target, (int)details.len, details.ptr);
    else if (!out->response)
        status_set(&reply->status, STATUS_INTERNAL, "peer %s sent no reply", out->channel->target);
    else if (!core_read_message(out->response, &reply->body, &reply->status))
        buf_release(&reply->body);

    grpc_byte_buffer_destroy(out->response);
    grpc_slice_unref(out->details);
    grpc_slice_unref(out->sent[0].value);
    grpc_slice_unref(out->sent[1].value);
    grpc_metadata_array_destroy(&out->headers);
    grpc_metadata_array_destroy(&out->trailers);
    grpc_call_unref(out->handle);
    pthread_mutex_lock(&group->client->lock);
    out->channel->users--;
    pthread_mutex_unlock(&group->client->lock);
    LIST_REMOVE(out, link);
    mem_free(out);
}

bool peer_group_next(struct peer_group *group, int64_t until, struct peer_reply *reply) {
    if (LIST_EMPTY(&group->calls))
        return false;
    grpc_event event;
    pool_wait_begin();
    do {
        if (group->cancel && group->cancel->raised)
            cancel_calls(group);
        int64_t soon = clock_steady() + CANCEL_POLL;
        event = core_next(group->queue, until && until < soon ? until : soon);
    } while (event.type != GRPC_OP_COMPLETE && (!until || clock_steady() < until));
    pool_wait_end();
    if (event.type == GRPC_OP_COMPLETE)
        collect(group, event.tag, reply);
    return event.type == GRPC_OP_COMPLETE;
}
