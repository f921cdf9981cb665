/* Renewal comes when half of the time that is left has passed. Metadata services hand out the same
 * credentials until shortly before their end, and so are asked a few times for each. */
#include "pkg/bucket/cloud/credentials.h"

#include <stdio.h>

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/thread.h"

#define SHORTEST_PAUSE (250 * CLOCK_MILLISECOND)
#define LONGEST_BACKOFF (30 * CLOCK_SECOND)
#define CALM CLOCK_SECOND /* between renewals that the store's refusals bring on */
#define UNKNOWN_LIFETIME (2 * CLOCK_MINUTE)

METRIC(renewals, METRIC_COUNTER, "fornax_bucket_credential_renewals_total",
       "Renewals of a bucket's credentials.", "outcome");

static int64_t within(int64_t value, int64_t least, int64_t most) {
    int64_t capped = value < most ? value : most;
    return capped > least ? capped : least;
}

void cloud_credentials_init(struct cloud_credentials *credentials, void *arg) {
    *credentials = (struct cloud_credentials){.arg = arg};
    pthread_mutex_init(&credentials->lock, NULL);
    pthread_cond_init(&credentials->wake, NULL);
}

static void take(struct cloud_credentials *credentials, const struct cloud_grant *grant) {
    int64_t now = clock_steady();
    int64_t lifetime =
        grant->lifetime > 0 ? within(grant->lifetime, 0, CLOCK_DAY) : UNKNOWN_LIFETIME;
    credentials->secret = grant->secret;
    credentials->serial++;
    credentials->expires = now + lifetime;
    credentials->due = now + within(lifetime / 2, SHORTEST_PAUSE, CLOCK_DAY);
    credentials->backoff = 0;
    credentials->failure.code = STATUS_OK;
}

static void back_off(struct cloud_credentials *credentials, const struct status *failure) {
    int64_t now = clock_steady(), left = credentials->expires - now;
    credentials->backoff = within(2 * credentials->backoff, SHORTEST_PAUSE, LONGEST_BACKOFF);
    credentials->due = now + (left > 0 ? within(left / 2, SHORTEST_PAUSE, credentials->backoff)
                                       : credentials->backoff);
    credentials->failure = *failure;
}

static bool is_stopping(const struct cloud_credentials *credentials) {
    return atomic_load(&credentials->stop.raised);
}

static void renew(struct cloud_credentials *credentials) {
    static struct log_limit limit;
    struct cloud_grant grant = {0};
    struct status st;
    bool ok = credentials->fetch(credentials->arg, &grant, &st);
    if (is_stopping(credentials))
        return;
    metric_add(&renewals, 1, METRIC_LABELS(str_from(ok ? "ok" : "failed")));
    if (!ok && log_allowed(&limit))
        log_warn("cannot renew the bucket's credentials; keeping the earlier ones",
                 LOG_TEXT("source", credentials->source), LOG_TEXT("error", st.message));
    pthread_mutex_lock(&credentials->lock);
    if (ok)
        take(credentials, &grant);
    else
        back_off(credentials, &st);
    if (credentials->is_hurried)
        credentials->calm_until = clock_steady() + CALM;
    credentials->is_hurried = false;
    pthread_mutex_unlock(&credentials->lock);
}

/* False when it is time to stop. */
static bool wait_until_due(struct cloud_credentials *credentials) {
    pthread_mutex_lock(&credentials->lock);
    while (!is_stopping(credentials) && clock_steady() < credentials->due)
        (void)clock_wait_until(&credentials->wake, &credentials->lock, credentials->due);
    pthread_mutex_unlock(&credentials->lock);
    return !is_stopping(credentials);
}

static void *keep_fresh(void *arg) {
    struct cloud_credentials *credentials = arg;
    cancel_set_current(&credentials->stop);
    while (wait_until_due(credentials))
        renew(credentials);
    return NULL;
}

bool cloud_credentials_start(struct cloud_credentials *credentials, struct status *st) {
    if (!credentials->fetch)
        return true;
    struct cloud_grant grant = {0};
    if (!credentials->fetch(credentials->arg, &grant, st))
        return status_wrap(st, "no credentials from %s", credentials->source);
    take(credentials, &grant);
    credentials->has_thread =
        thread_start(&credentials->thread, "credentials", keep_fresh, credentials, st);
    return credentials->has_thread;
}

void cloud_credentials_release(struct cloud_credentials *credentials) {
    pthread_mutex_lock(&credentials->lock);
    cancel_raise(&credentials->stop);
    pthread_cond_signal(&credentials->wake);
    pthread_mutex_unlock(&credentials->lock);
    if (credentials->has_thread)
        pthread_join(credentials->thread, NULL);
    pthread_cond_destroy(&credentials->wake);
    pthread_mutex_destroy(&credentials->lock);
    explicit_bzero(&credentials->secret, sizeof credentials->secret);
}

uint64_t cloud_credentials_current(struct cloud_credentials *credentials,
                                   struct cloud_secret *out) {
    pthread_mutex_lock(&credentials->lock);
    if (credentials->follow)
        credentials->follow(credentials->arg, &credentials->secret);
    *out = credentials->secret;
    uint64_t serial = credentials->serial;
    pthread_mutex_unlock(&credentials->lock);
    return serial;
}

bool cloud_credentials_refused(struct cloud_credentials *credentials, uint64_t serial, char *advice,
                               size_t size) {
    if (!credentials->fetch)
        return credentials->follow != NULL;
    pthread_mutex_lock(&credentials->lock);
    if (serial == credentials->serial) {
        credentials->is_hurried = true;
        credentials->due = within(credentials->due, 0, credentials->calm_until);
        pthread_cond_signal(&credentials->wake);
    }
    if (credentials->failure.code != STATUS_OK)
        (void)snprintf(advice, size, "cannot renew the credentials from %s: %.200s",
                       credentials->source, credentials->failure.message);
    pthread_mutex_unlock(&credentials->lock);
    return true;
}

bool cloud_check_secret(struct str value, const char *what, struct status *st) {
    for (size_t i = 0; i < value.len; i++)
        if (value.ptr[i] <= ' ' || value.ptr[i] > '~')
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "%s holds a space or a character that is not ASCII", what);
    return true;
}

bool cloud_copy_secret(char *into, size_t size, struct str value, const char *what,
                       struct status *st) {
    value = str_trim(value);
    if (value.len >= size)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s is too long", what);
    if (!cloud_check_secret(value, what, st))
        return false;
    (void)snprintf(into, size, "%.*s", (int)value.len, value.len ? value.ptr : "");
    return true;
}
