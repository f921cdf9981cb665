/* A blocking GET or POST to a server that is not trusted: its time, its answer and its redirects
 * are bounded. The connection is kept between calls. One thread at a time, but for
 * fetcher_interrupt. */
#ifndef RPC_FETCH_H
#define RPC_FETCH_H
#include "pkg/rpc/fetch_url.h"

struct fetch_options {   /* {0} gives the defaults; fetcher_new copies them */
    size_t max_bytes;    /* of a body; 0 is no limit */
    const char *ca_file; /* in place of the system's certificates */
    const char *address; /* connects to this IP, written as in a URL, in place of the host's */
    bool is_direct;      /* ignores the proxies that the environment names */
};

struct fetcher;

struct fetcher *fetcher_new(const struct fetch_options *options, struct status *st);
void fetcher_free(struct fetcher *fetcher); /* accepts NULL */

/* Replaces the content of `body`. `deadline` is on clock_steady(). It follows a few redirects, but
 * none to another scheme, host or port. No message holds a secret of the URL. The failures are:
 *
 *   STATUS_UNAVAILABLE, STATUS_DEADLINE_EXCEEDED  there was no whole answer
 *   STATUS_NOT_FOUND                              the answer was 404
 *   STATUS_FAILED_PRECONDITION                    any other but 200, or a body that is too large
 *   STATUS_CANCELLED                              it was interrupted */
bool fetcher_get(struct fetcher *fetcher, const struct fetch_url *url, int64_t deadline,
                 struct buf *body, struct status *st);

struct fetch_post {
    const char *const *headers; /* each "Name: value" */
    size_t header_count;
    struct str body;
    long http_status; /* set */
};

/* Likewise, but it follows no redirect, and an answer of any status is a success. */
bool fetcher_post(struct fetcher *fetcher, const struct fetch_url *url, struct fetch_post *post,
                  int64_t deadline, struct buf *answer, struct status *st);

/* Ends the call under way, and all later ones. Any thread. */
void fetcher_interrupt(struct fetcher *fetcher);
#endif
