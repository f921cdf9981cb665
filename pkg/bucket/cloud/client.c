/* Runs requests side by side on the calling thread, and tries them again.
 *
 * - A caller borrows a session, which has a lane for each request in flight. Its connections stay
 *   open for the next caller. The lock guards only the list of idle sessions.
 * - A request keeps its lane through all of its tries, and the waits between them.
 * - When cloud_client_send returns, no transfer is left that could write to the caller's memory.
 */
#include "pkg/bucket/cloud/client.h"

#include "pkg/base/cancel.h"
#include "pkg/base/clock.h"
#include "pkg/base/hash.h"
#include "pkg/base/mem.h"
#include "pkg/bucket/cloud/attempt.h"
#include "pkg/sys/log.h"

enum { LANES = 64, MAX_IDLE_SESSIONS = 16, MAX_IDLE_CONNECTIONS = 256, MAX_TRIES = 10 };

#define FIRST_BACKOFF (50 * CLOCK_MILLISECOND)
#define LONGEST_BACKOFF CLOCK_SECOND
#define LONGEST_POLL (100 * CLOCK_MILLISECOND) /* how soon a stall is noticed */

struct lane {
    struct cloud_request *request; /* NULL while the lane is free */
    struct cloud_attempt attempt;
    bool running;
    int tries;
    int64_t next_try, gives_up_at;
};

struct cloud_session {
    struct cloud_session *next;
    CURLM *multi;
    uint64_t jitter;
    size_t width; /* the most lanes that it has used, and so the most connections that it has */
    struct lane lanes[LANES];
};

static CURLcode init_result;

static void init_curl(void) {
    init_result = curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool cloud_client_init(struct cloud_client *client, struct status *st) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_curl);
    pthread_mutex_init(&client->lock, NULL);
    return init_result == CURLE_OK || status_fail(st, STATUS_INTERNAL, "cannot start libcurl: %s",
                                                  curl_easy_strerror(init_result));
}

static void session_free(struct cloud_session *session) {
    for (size_t i = 0; i < LANES; i++)
        cloud_attempt_release(&session->lanes[i].attempt);
    curl_multi_cleanup(session->multi);
    mem_free(session);
}

static struct cloud_session *session_new(struct status *st) {
    struct cloud_session *session = mem_new(struct cloud_session, st);
    if (!session)
        return NULL;
    hash_random(&session->jitter, sizeof session->jitter);
    session->multi = curl_multi_init();
    if (session->multi &&
        curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, (long)LANES) == CURLM_OK)
        return session;
    status_set(st, STATUS_RESOURCE_EXHAUSTED, "out of memory or files for a connection");
    session_free(session);
    return NULL;
}

static void sessions_free(struct cloud_session *list) {
    for (struct cloud_session *next; list; list = next) {
        next = list->next;
        session_free(list);
    }
}

/* Whether session `a` suits a batch of `width` requests better than `b`. The best is the narrowest
 * that is wide enough, or else the widest. */
static bool fits_better(const struct cloud_session *a, const struct cloud_session *b,
                        size_t width) {
    return b->width < width ? a->width > b->width : a->width >= width && a->width < b->width;
}

static struct cloud_session *session_take(struct cloud_client *client, size_t width,
                                          struct status *st) {
    pthread_mutex_lock(&client->lock);
    struct cloud_session **best = &client->idle;
    for (struct cloud_session **link = best; *link; link = &(*link)->next)
        if (fits_better(*link, *best, width))
            best = link;
    struct cloud_session *session = *best;
    if (session)
        *best = session->next;
    pthread_mutex_unlock(&client->lock);
    if (!session)
        session = session_new(st);
    if (session && session->width < width)
        session->width = width;
    return session;
}

/* With the lock held. Takes out the idle sessions that exceed the limits, and gives their list. */
static struct cloud_session *take_surplus(struct cloud_client *client) {
    struct cloud_session *surplus = NULL;
    size_t sessions = 0, connections = 0;
    for (struct cloud_session **link = &client->idle, *session; (session = *link);) {
        if (sessions < MAX_IDLE_SESSIONS && connections + session->width <= MAX_IDLE_CONNECTIONS) {
            sessions++;
            connections += session->width;
            link = &session->next;
        } else {
            *link = session->next;
            session->next = surplus;
            surplus = session;
        }
    }
    return surplus;
}

/* Abandons whatever still runs, so that nothing writes to the caller's memory afterwards. */
static void session_give_back(struct cloud_client *client, struct cloud_session *session) {
    for (struct lane *lane = session->lanes; lane < session->lanes + session->width; lane++) {
        if (lane->running)
            curl_multi_remove_handle(session->multi, lane->attempt.easy);
        cloud_attempt_clear(&lane->attempt);
        lane->running = false;
        lane->request = NULL;
    }
    pthread_mutex_lock(&client->lock);
    session->next = client->idle;
    client->idle = session;
    struct cloud_session *surplus = take_surplus(client);
    pthread_mutex_unlock(&client->lock);
    sessions_free(surplus);
}

void cloud_client_release(struct cloud_client *client) {
    sessions_free(client->idle);
    pthread_mutex_destroy(&client->lock);
}

static bool check_multi(CURLMcode code, struct status *st) {
    return code == CURLM_OK ||
           status_fail(st, STATUS_UNAVAILABLE, "libcurl: %s", curl_multi_strerror(code));
}

struct batch {
    struct cloud_client *client;
    struct cloud_session *session;
    struct cloud_request *requests;
    size_t count, started, finished;
    struct cloud_progress progress;
};

/* Fills the free lanes, and starts the tries that are due. Lowers *wake to when the next one is. */
static bool start_due(struct batch *batch, int64_t now, int64_t *wake, struct status *st) {
    struct cloud_session *session = batch->session;
    for (struct lane *lane = session->lanes; lane < session->lanes + session->width; lane++) {
        if (!lane->request && batch->started < batch->count) {
            lane->request = &batch->requests[batch->started++];
            lane->tries = 0;
            lane->next_try = now;
        }
        if (!lane->request || lane->running)
            continue;
        if (lane->next_try > now) {
            *wake = lane->next_try < *wake ? lane->next_try : *wake;
            continue;
        }
        if (!cloud_attempt_prepare(&lane->attempt, lane->request, &batch->client->server,
                                   &batch->progress, st))
            return false;
        if (!check_multi(curl_multi_add_handle(session->multi, lane->attempt.easy), st))
            return false;
        lane->tries++;
        lane->running = true;
    }
    return true;
}

/* `st` holds the failure. The wait doubles, and its second half is random. */
static bool plan_retry(const struct batch *batch, struct lane *lane, struct status *st) {
    if (lane->tries == 1) /* there is time for one more try after a first that stalls */
        lane->gives_up_at = cloud_attempt_deadline(&lane->attempt) + batch->client->server.timeout;
    int64_t wait = FIRST_BACKOFF << (lane->tries - 1);
    wait = (wait < LONGEST_BACKOFF ? wait : LONGEST_BACKOFF) / 2;
    lane->next_try =
        clock_steady() + wait + (int64_t)(hash_next(&batch->session->jitter) % (uint64_t)wait);
    if (lane->tries == MAX_TRIES || (lane->tries > 1 && lane->next_try > lane->gives_up_at))
        return status_wrap(st, "gave up after %d tries", lane->tries);
    log_debug("trying a request again", LOG_TEXT("server", batch->client->server.name),
              LOG_TEXT("method", lane->request->method), LOG_TEXT("key", lane->request->key),
              LOG_TEXT("error", st->message));
    return true;
}

/* Judges the tries that have ended, and says in *any whether there were some. */
static bool collect(struct batch *batch, bool *any, struct status *st) {
    struct cloud_session *session = batch->session;
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(session->multi, &left));) {
        struct lane *lane = session->lanes;
        while (lane->attempt.easy != message->easy_handle)
            lane++;
        struct status failure;
        enum cloud_outcome outcome =
            cloud_attempt_judge(&lane->attempt, message->data.result, &failure);
        curl_multi_remove_handle(session->multi, lane->attempt.easy);
        lane->running = false;
        *any = true;
        if (outcome == CLOUD_DONE) {
            lane->request = NULL;
            batch->finished++;
            batch->progress = (struct cloud_progress){.at = clock_steady()};
        } else if (outcome == CLOUD_FAILED || !plan_retry(batch, lane, &failure)) {
            lane->request->has_failed = true;
            *st = failure;
            return false;
        }
    }
    return true;
}

/* A write is never given up for its caller's sake: that would leave its outcome unknown. */
static bool may_go_on(const struct batch *batch, struct status *st) {
    bool is_write =
        !batch->client->server.changes_nothing && !cloud_request_is(batch->requests, "GET");
    return is_write || cancel_check_current(st);
}

static bool step(struct batch *batch, struct status *st) {
    CURLM *multi = batch->session->multi;
    int64_t now = clock_steady(), wake = cancel_next_look(now + LONGEST_POLL);
    int running;
    bool any_ended = false;
    if (!start_due(batch, now, &wake, st) ||
        !check_multi(curl_multi_perform(multi, &running), st) || !collect(batch, &any_ended, st))
        return false;
    int wait = (int)((wake - now) / CLOCK_MILLISECOND) + 1;
    return any_ended || check_multi(curl_multi_poll(multi, NULL, 0, wait, NULL), st);
}

bool cloud_client_send(struct cloud_client *client, struct cloud_request *requests, size_t count,
                       struct status *st) {
    struct batch batch = {client, session_take(client, count < LANES ? count : LANES, st), requests,
                          .count = count};
    if (!batch.session)
        return false;
    bool ok = true;
    while (ok && batch.finished < count)
        ok = may_go_on(&batch, st) && step(&batch, st);
    session_give_back(client, batch.session);
    return ok;
}
