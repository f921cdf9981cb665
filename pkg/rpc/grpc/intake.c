/* The core tells nothing of a message until it has all of it, and the calls of a connection share
 * the buffers that it reads into. So a connection is taken to hold all that has been read from its
 * socket since its oldest wait began. Less the messages that were delivered, that is `pending`.
 *
 * - When more than the soft limit is pending, a connection with more than its share keeps only its
 *   oldest call. That frees nothing yet, but leaves that call room to end, so some always succeed.
 * - While more than the hard limit is held, the connection that holds most loses its oldest call.
 *   So a slow call that quick ones have passed goes alone. */
#include "pkg/rpc/grpc/intake.h"

#include <linux/tcp.h>
#include <sys/ioctl.h>

#include "pkg/base/clock.h"
#include "pkg/rpc/grpc/listener.h"

enum { MARGIN = 16 << 20 };

/* However low the limits are, the core's window lets each new call send 4 MiB before it is known
 * here. A smaller window would cost large requests a round trip for each MiB. */
enum { LEAST_QUOTA = 320 << 20 };

/* At a gigabyte a second, the least interval lets in a third of the margin. */
#define CHECK_INTERVAL (5 * CLOCK_MILLISECOND)
#define INTERVAL_PER_SENDER (CLOCK_MILLISECOND / 50)

struct sender {
    int fd;
    uint64_t read; /* by the last check */
    uint64_t delivered;
    bool has_had_several;
    TAILQ_HEAD(intake_calls, intake_call) calls; /* oldest first; never empty */
    LIST_ENTRY(sender) link;
};

static uint64_t soft_limit(const struct intake *intake) {
    return intake->max_request_size + MARGIN;
}

static uint64_t hard_limit(const struct intake *intake) {
    return 2 * soft_limit(intake);
}

size_t intake_quota(size_t max_request_size) {
    size_t quota = 2 * max_request_size + 4 * (size_t)MARGIN;
    return quota > LEAST_QUOTA ? quota : LEAST_QUOTA;
}

/* 0 if the core has closed it. */
static uint64_t bytes_read(int fd) {
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    int unread = 0;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
        ioctl(fd, FIONREAD, &unread) != 0 || info.tcpi_bytes_received < (uint64_t)unread)
        return 0;
    return (uint64_t)info.tcpi_bytes_received - (uint64_t)unread;
}

static struct sender *find_sender(struct intake *intake, size_t fd) {
    struct status ignored; /* without memory, the call is left to the quota */
    if (fd >= intake->by_file.len && !vec_resize(&intake->by_file, fd + 1, &ignored))
        return NULL;
    struct sender *sender = intake->by_file.at[fd];
    if (sender || !(sender = mem_new(struct sender, &ignored)))
        return sender;
    sender->fd = (int)fd;
    TAILQ_INIT(&sender->calls);
    LIST_INSERT_HEAD(&intake->senders, sender, link);
    return intake->by_file.at[fd] = sender;
}

void intake_begin(struct intake *intake, struct intake_call *call, grpc_call *handle,
                  struct status *status) {
    int fd = listener_socket_of(handle);
    struct sender *sender = fd < 0 ? NULL : find_sender(intake, (size_t)fd);
    if (!sender)
        return;
    *call = (struct intake_call){handle, status, sender, .read_before = bytes_read(fd),
                                 .delivered_before = sender->delivered};
    sender->has_had_several |= !TAILQ_EMPTY(&sender->calls);
    TAILQ_INSERT_TAIL(&sender->calls, call, link);
}

void intake_end(struct intake *intake, struct intake_call *call, size_t message_size) {
    struct sender *sender = call->sender;
    if (!sender)
        return;
    call->sender = NULL;
    sender->delivered += message_size;
    TAILQ_REMOVE(&sender->calls, call, link);
    if (!TAILQ_EMPTY(&sender->calls))
        return;
    intake->by_file.at[sender->fd] = NULL;
    LIST_REMOVE(sender, link);
    mem_free(sender);
}

static uint64_t excess(uint64_t value, uint64_t over) {
    return value > over ? value - over : 0;
}

static uint64_t held_by(const struct sender *sender) {
    return excess(sender->read, TAILQ_FIRST(&sender->calls)->read_before);
}

static uint64_t pending_of(const struct sender *sender) {
    return excess(held_by(sender),
                  sender->delivered - TAILQ_FIRST(&sender->calls)->delivered_before);
}

static bool has_several(const struct sender *sender) {
    return TAILQ_NEXT(TAILQ_FIRST(&sender->calls), link) != NULL;
}

/* Cancels the call, and frees the sender if that was its last. A request's size is known only if it
 * has had the connection to itself, and only then is it refused as too large. */
static void shed(struct intake *intake, const struct sender *sender, struct intake_call *call) {
    struct status *st = call->status;
    if (!sender->has_had_several && held_by(sender) > soft_limit(intake))
        status_set(st, STATUS_RESOURCE_EXHAUSTED,
                   "the request is larger than the %zu bytes that --max-request-size allows",
                   intake->max_request_size);
    else
        status_set(st, STATUS_UNAVAILABLE,
                   "the server is overloaded: the requests that are arriving on the gRPC port "
                   "together hold more than --max-request-size");
    grpc_call_cancel_with_status(call->handle, (grpc_status_code)st->code, st->message, NULL);
    intake_end(intake, call, 0);
}

static void keep_oldest(struct intake *intake, struct sender *sender) {
    while (has_several(sender))
        shed(intake, sender, TAILQ_LAST(&sender->calls, intake_calls));
}

/* Gives how much less is held. */
static uint64_t shed_from_largest(struct intake *intake) {
    struct sender *largest = LIST_FIRST(&intake->senders), *sender;
    LIST_FOREACH(sender, &intake->senders, link) {
        if (held_by(sender) > held_by(largest))
            largest = sender;
    }
    uint64_t held = held_by(largest);
    bool remains = has_several(largest);
    shed(intake, largest, TAILQ_FIRST(&largest->calls));
    return remains ? excess(held, held_by(largest)) : held;
}

int64_t intake_check(struct intake *intake, int64_t now) {
    if (LIST_EMPTY(&intake->senders))
        return INT64_MAX;
    if (now < intake->next_check)
        return intake->next_check;
    uint64_t held = 0, pending = 0, count = 0;
    struct sender *sender;
    LIST_FOREACH(sender, &intake->senders, link) {
        sender->read = bytes_read(sender->fd);
        held += held_by(sender);
        pending += pending_of(sender);
        count++;
    }
    LIST_FOREACH(sender, &intake->senders, link) {
        if (pending > soft_limit(intake) && pending_of(sender) * count > soft_limit(intake))
            keep_oldest(intake, sender);
    }
    while (held > hard_limit(intake) && !LIST_EMPTY(&intake->senders))
        held -= shed_from_largest(intake);
    return intake->next_check = now + CHECK_INTERVAL + (int64_t)count * INTERVAL_PER_SENDER;
}

void intake_release(struct intake *intake) {
    vec_release(&intake->by_file);
}
