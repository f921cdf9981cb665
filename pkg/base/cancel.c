#include "pkg/base/cancel.h"

#include <string.h>

#include "pkg/base/vec.h"

enum { SORTED_AT_ONCE = 8192 };

_Thread_local struct cancel_thread cancel_thread;

const struct cancel *cancel_set_current(const struct cancel *cancel) {
    const struct cancel *previous = cancel_thread.current;
    cancel_thread = (struct cancel_thread){.current = cancel};
    return previous;
}

static _Thread_local void (*pause_here)(void);

void cancel_set_pause(void (*pause)(void)) {
    pause_here = pause;
}

/* A failure earns no credit, so every later step fails too. */
bool cancel_renew_credit(struct status *st) {
    struct status ignored;
    if (pause_here)
        pause_here();
    bool ok = cancel_check_current(st ? st : &ignored);
    cancel_thread.credit = ok ? CANCEL_CREDIT : 0;
    return ok;
}

int64_t cancel_next_look(int64_t latest) {
    const struct cancel *cancel = cancel_current();
    if (!cancel)
        return latest;
    int64_t soon = clock_steady() + 10 * CLOCK_MILLISECOND; /* raising it wakes nobody */
    return soon < latest ? soon : latest;
}

bool cancel_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, struct status *st) {
    if (!cancel_check_current(st))
        return false;
    if (cancel_current())
        (void)clock_wait_until(cond, mutex, cancel_next_look(INT64_MAX));
    else
        pthread_cond_wait(cond, mutex);
    return true;
}

struct sorting {
    size_t size;
    int (*compare)(const void *, const void *, void *arg);
    void *arg;
};

/* Merges the sorted runs that end at `middle` and at `end`. Only the first is moved aside. */
static bool merge_runs(const struct sorting *s, char *to, const char *middle, const char *end,
                       char *aside, struct status *st) {
    const char *left = memcpy(aside, to, (size_t)(middle - to)), *left_end = left + (middle - to);
    bool ok = true;
    for (const char *right = middle; ok && left < left_end && right < end; to += s->size) {
        const char **next = s->compare(left, right, s->arg) <= 0 ? &left : &right;
        memcpy(to, *next, s->size);
        *next += s->size;
        ok = cancel_step(0, st);
    }
    memcpy(to, left, (size_t)(left_end - left));
    return ok;
}

/* It recurses as deep as the logarithm of `count`. */
static bool merge_sort(const struct sorting *s, char *items, size_t count, char *aside,
                       struct status *st) {
    if (count <= SORTED_AT_ONCE) {
        vec_sort_with(items, count, s->size, s->compare, s->arg);
        return cancel_check_current(st);
    }
    char *middle = items + count / 2 * s->size;
    return merge_sort(s, items, count / 2, aside, st) &&
           merge_sort(s, middle, count - count / 2, aside, st) &&
           merge_runs(s, items, middle, items + count * s->size, aside, st);
}

static bool is_worth_dividing(size_t count) {
    return count > SORTED_AT_ONCE && cancel_current();
}

bool cancel_sort_with(void *items, size_t count, size_t size,
                      int (*compare)(const void *, const void *, void *arg), void *arg,
                      struct status *st) {
    if (!is_worth_dividing(count)) {
        vec_sort_with(items, count, size, compare, arg);
        return cancel_step(count * CANCEL_STEP, st);
    }
    char *aside = mem_array_raw(count / 2, size, st);
    bool ok = aside && merge_sort(&(struct sorting){size, compare, arg}, items, count, aside, st);
    mem_free(aside);
    return ok;
}

static int compare_plainly(const void *a, const void *b, void *compare) {
    return (*(int (**)(const void *, const void *))compare)(a, b);
}

bool cancel_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *),
                 struct status *st) {
    if (is_worth_dividing(count))
        return cancel_sort_with(items, count, size, compare_plainly, &compare, st);
    vec_sort(items, count, size, compare);
    return cancel_step(count * CANCEL_STEP, st);
}
