/* delay --to PORT: an HTTP/1.1 proxy on loopback that holds each request back for --delay, as the
 * way to an object store does. It prints its own port. Then it answers each line of its input with
 * its counts so far, as JSON, until the input ends. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/sys/flags.h"

struct settings {
    unsigned to;
    int64_t delay;
};

#define AT(member) FLAG_AT(struct settings, member)
static const struct flag flags[] = {
    {"to", FLAG_NUMBER, AT(to), .value = "PORT"},
    {"delay", FLAG_DURATION, AT(delay), "DURATION", .fallback = "20ms"},
    {0},
};

enum { BUFFER_SIZE = 256 << 10, MOST_TALLIES = 64 };

/* Of one method and one kind of object. Bytes include the headers. */
struct tally {
    char method[16], kind[32];
    _Atomic long long requests, sent, received;
};

struct proxy {
    struct settings settings;
    int listener;
    pthread_mutex_t mutex; /* for the number and the names of the tallies */
    size_t count;
    struct tally tallies[MOST_TALLIES];
};

/* Clients wait for a reply before they ask again, so a reply belongs to the latest request. */
struct connection {
    struct proxy *proxy;
    int client, server;
    struct tally *tally;
    size_t unsent; /* of the latest request */
    char buffer[BUFFER_SIZE + 1];
};

static _Noreturn void die(const char *why) {
    (void)fprintf(stderr, "delay: %s\n", why);
    _exit(1);
}

static struct sockaddr_in loopback(unsigned port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* In /BUCKET/PREFIX/KEY, the kind is the first word of the key. */
static struct tally *tally_of(struct proxy *proxy, const char *head) {
    char method[16] = "", kind[32] = "bucket";
    if (sscanf(head, "%15[A-Z] /%*[^/? ]/%*[^/? ]/%31[A-Za-z]", method, kind) < 1)
        die("a request has no method");
    pthread_mutex_lock(&proxy->mutex);
    struct tally *tally = proxy->tallies, *end = tally + proxy->count;
    while (tally < end && (strcmp(tally->method, method) != 0 || strcmp(tally->kind, kind) != 0))
        tally++;
    if (tally == end) {
        if (proxy->count++ == MOST_TALLIES)
            die("there are too many kinds of request");
        memcpy(tally->method, method, sizeof method);
        memcpy(tally->kind, kind, sizeof kind);
    }
    pthread_mutex_unlock(&proxy->mutex);
    return tally;
}

static bool send_all(int to, const char *bytes, size_t size) {
    while (size) {
        ssize_t sent = send(to, bytes, size, MSG_NOSIGNAL);
        if (sent <= 0)
            return false;
        bytes += sent;
        size -= (size_t)sent;
    }
    return true;
}

/* Reads until the headers are whole, and sleeps for the delay. Returns the number of bytes read,
 * or 0 if the client has gone. */
static size_t begin_request(struct connection *c) {
    size_t size = 0;
    char *end = NULL;
    while (!end) {
        ssize_t got = read(c->client, c->buffer + size, BUFFER_SIZE - size);
        if (got <= 0)
            return 0;
        size += (size_t)got;
        c->buffer[size] = '\0';
        end = strstr(c->buffer, "\r\n\r\n");
    }
    *end = '\0';
    if (strcasestr(c->buffer, "\ntransfer-encoding:"))
        die("a request has no length");
    const char *length = strcasestr(c->buffer, "\ncontent-length:");
    c->unsent = (size_t)(end + 4 - c->buffer);
    c->unsent += length ? strtoull(strchr(length, ':') + 1, NULL, 10) : 0;
    c->tally = tally_of(c->proxy, c->buffer);
    c->tally->requests++;
    *end = '\r';
    clock_sleep(c->proxy->settings.delay);
    return size;
}

static bool pass_request(struct connection *c) {
    ssize_t got = c->unsent ? read(c->client, c->buffer, BUFFER_SIZE) : (ssize_t)begin_request(c);
    if (got <= 0)
        return false;
    if ((size_t)got > c->unsent)
        die("a client pipelines its requests");
    c->unsent -= (size_t)got;
    c->tally->sent += got;
    return send_all(c->server, c->buffer, (size_t)got);
}

static bool pass_reply(struct connection *c) {
    ssize_t got = read(c->server, c->buffer, BUFFER_SIZE);
    if (got <= 0 || !c->tally)
        return false;
    c->tally->received += got;
    return send_all(c->client, c->buffer, (size_t)got);
}

static void *relay(void *arg) {
    struct connection *c = arg;
    struct sockaddr_in address = loopback(c->proxy->settings.to);
    struct pollfd ends[] = {{c->client, POLLIN, 0}, {c->server, POLLIN, 0}};
    bool ok = connect(c->server, (struct sockaddr *)&address, sizeof address) == 0;
    for (size_t i = 0; ok && i < 2; i++)
        ok = setsockopt(ends[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0;
    while (ok && poll(ends, 2, -1) > 0)
        ok = ends[1].revents ? pass_reply(c) : pass_request(c);
    close(c->client);
    close(c->server);
    mem_free(c);
    return NULL;
}

static void start_thread(void *(*run)(void *arg), void *arg) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, arg) != 0 || pthread_detach(thread) != 0)
        die("cannot start a thread");
}

static void *take_connections(void *arg) {
    struct proxy *proxy = arg;
    for (;;) {
        struct connection *c = mem_new(struct connection, &(struct status){0});
        if (!c || (c->client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC)) < 0 ||
            (c->server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0)
            die("cannot take a connection");
        c->proxy = proxy;
        start_thread(relay, c);
    }
}

static void print_tallies(struct proxy *proxy) {
    pthread_mutex_lock(&proxy->mutex);
    printf("[");
    for (size_t i = 0; i < proxy->count; i++) {
        struct tally *t = &proxy->tallies[i];
        printf("%s[\"%s\",\"%s\",%lld,%lld,%lld]", i ? "," : "", t->method, t->kind,
               (long long)t->requests, (long long)t->sent, (long long)t->received);
    }
    printf("]\n");
    pthread_mutex_unlock(&proxy->mutex);
}

int main(int argc, char **argv) {
    static struct proxy proxy = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    const struct flag_group groups[] = {{.flags = flags}, {0}};
    struct flag_list others = {0};
    struct status st = {0};
    if (!flags_parse(groups, &proxy.settings, argv + 1, (size_t)argc - 1, &others, &st))
        die(st.message);
    if (others.len || !proxy.settings.to || proxy.settings.to > UINT16_MAX)
        die("usage: delay --to PORT [--delay DURATION]");
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    if ((proxy.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0 ||
        bind(proxy.listener, (struct sockaddr *)&address, size) != 0 ||
        listen(proxy.listener, SOMAXCONN) != 0 ||
        getsockname(proxy.listener, (struct sockaddr *)&address, &size) != 0)
        die("cannot listen");
    start_thread(take_connections, &proxy);
    printf("%d\n", ntohs(address.sin_port));
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);)
        print_tallies(&proxy);
    return 0;
}
