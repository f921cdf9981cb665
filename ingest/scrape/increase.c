/* A profile continues an earlier one if the process's mark is the same and no stack has fallen.
 * Otherwise it is another process's, and counts in full if that began since the last look or
 * shortly before. What an older one has counted belongs to times that nobody knows, and is only the
 * start. */
#include "ingest/scrape/increase.h"

#include "ingest/scrape/process.h"
#include "pkg/base/clock.h"
#include "pkg/codec/gzip.h"
#include "pkg/format/pprof/pprof.h"

#define YOUNG (5 * CLOCK_MINUTE) /* as long as a pod may take to turn ready */
enum { MOST_TRIES = 3 };

struct look {
    struct increase *increase;
    struct buf bodies[KINDS_CUMULATIVE];
    int64_t times[KINDS_CUMULATIVE];
    bool has_asked_age, knows_age;
    int64_t age;
};

static bool is_wanted(const struct look *look, size_t kind) {
    return look->increase->endpoint->options->wanted[kind];
}

/* Fails only if there was no answer. A refusal is left in `fault`, with an empty body. */
static bool ask(const struct look *look, enum scrape_kind kind, const char *parameter,
                struct buf *body, struct status *fault, struct status *st) {
    const struct increase *in = look->increase;
    fault->code = STATUS_OK;
    if (endpoint_fetch(in->endpoint, in->fetcher, kind, parameter, in->deadline, body, fault))
        return true;
    buf_release(body);
    *st = *fault;
    return fault->code == STATUS_NOT_FOUND || fault->code == STATUS_FAILED_PRECONDITION;
}

static bool ask_mark(const struct look *look, uint64_t *mark, struct status *st) {
    struct buf text = {0};
    struct status refusal;
    bool ok = ask(look, KIND_MUTEX, "debug=1", &text, &refusal, st);
    *mark = process_mark(buf_view(&text));
    buf_release(&text);
    return ok;
}

static bool ask_profiles(struct look *look, struct status *st) {
    for (enum scrape_kind kind = 0; kind < (int)KINDS_CUMULATIVE; kind++) {
        if (is_wanted(look, kind) &&
            !ask(look, kind, "", &look->bodies[kind], &look->increase->faults[kind], st))
            return false;
        look->times[kind] = clock_unix();
    }
    return true;
}

/* Between two marks that agree, so that no profile is put down to the wrong process. */
static bool ask_one_process(struct look *look, struct status *st) {
    uint64_t *mark = &look->increase->mark;
    if (!*mark && !ask_mark(look, mark, st))
        return false;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        uint64_t before = *mark;
        if (!ask_profiles(look, st) || !ask_mark(look, mark, st))
            return false;
        if (*mark == before)
            return true;
    }
    return status_fail(st, STATUS_ABORTED,
                       "several processes answer at this address: name each, or use dns://");
}

static void ask_age(struct look *look, int64_t its_now) {
    struct buf text = {0};
    struct status refusal, ignored;
    if (look->has_asked_age)
        return;
    look->has_asked_age = true;
    look->knows_age = ask(look, KIND_HEAP, "debug=1", &text, &refusal, &ignored) &&
                      process_age(buf_view(&text), its_now, &look->age);
    buf_release(&text);
}

static bool has_mark(const struct history *history, uint64_t mark) {
    for (size_t i = 0; mark && i < history->len; i++)
        if (history->at[i].mark == mark)
            return true;
    return false;
}

/* For a profile that continues none. It sets the duration. */
static bool counts_in_full(struct look *look, const struct history *history,
                           const struct reading *now, struct profile *profile) {
    int64_t unseen = history->len ? now->time - history->at[0].time : 0;
    profile->duration = unseen;
    if (!now->totals.len)
        return true;
    if (look->increase->has_forgotten)
        return false;
    ask_age(look, profile->time > 0 ? profile->time : now->time);
    if (!look->knows_age)
        return history->len;
    /* Under a known mark it may be the same process after all, with another sampling rate. */
    if (look->age > unseen + (has_mark(history, now->mark) ? 0 : YOUNG))
        return false;
    profile->duration = history->len ? unseen : look->age;
    return true;
}

static bool pack(struct profile *profile, int64_t time, struct buf *out, struct status *st) {
    struct buf plain = {0};
    profile->time = time;
    profile->duration = profile->duration > 0 ? profile->duration : 0;
    bool ok = !profile->types.len ||
              (pprof_write(profile, &plain, st) && gzip_compress(buf_view(&plain), 1, out, st));
    buf_release(&plain);
    if (!ok)
        buf_release(out);
    return ok;
}

static bool take_difference(struct look *look, struct profile *profile, struct reading *now,
                            struct history *history, struct buf *out, struct status *st) {
    bool *has_restarted = &look->increase->has_restarted;
    if (!totals_of(profile, &now->totals, st))
        return false;
    /* The heap has the most stacks, and can show a restart that the later kinds cannot. */
    const struct reading *earlier = *has_restarted ? NULL : history_find_earlier(history, now);
    *has_restarted |= !earlier && history->len;
    if (earlier) {
        profile->duration = now->time - earlier->time;
        if (!totals_subtract(profile, &earlier->totals, st))
            return false;
    } else if (!counts_in_full(look, history, now, profile)) {
        profile->duration = 0;
        totals_remove(profile);
    }
    if (!pack(profile, now->time, out, st))
        return false;
    history_add(history, now, earlier);
    history_expire(history, now->time - 2 * YOUNG);
    return true;
}

static bool take_kind(struct look *look, size_t kind, struct record *record, struct status *st) {
    const struct increase *in = look->increase;
    struct reading now = {.time = look->times[kind], .mark = in->mark};
    struct profile *profile = endpoint_parse(in->endpoint, buf_view(&look->bodies[kind]), st);
    struct buf *out = &record->pending[kind];
    bool ok = profile != NULL;
    if (ok && totals_are_in(profile))
        ok = take_difference(look, profile, &now, &record->histories[kind], out, st);
    else if (ok)
        ok = pack(profile, now.time, out, st);
    vec_release(&now.totals);
    profile_free(profile);
    return ok;
}

bool increase_take(struct increase *increase, struct record *record, struct status *st) {
    struct look look = {.increase = increase};
    bool wants_any = false;
    increase->has_restarted = false;
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        increase->faults[kind].code = STATUS_OK;
        wants_any |= is_wanted(&look, kind);
    }
    bool ok = !wants_any || ask_one_process(&look, st);
    for (size_t kind = 0; kind < KINDS_CUMULATIVE; kind++) {
        struct status fault;
        if (ok && is_wanted(&look, kind) && !increase->faults[kind].code &&
            !take_kind(&look, kind, record, &fault))
            increase->faults[kind] = fault;
        buf_release(&look.bodies[kind]);
    }
    return ok;
}
