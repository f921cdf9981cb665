#include "ingest/scrape/process.h"

#define DIGITS "0123456789"

/* What follows the last `label`. */
static struct str after(struct str text, struct str label) {
    size_t at = str_find_last(text, label);
    return at == STR_NONE ? STR("") : str_slice(text, at + label.len, text.len);
}

static bool take_number(struct str *text, int64_t *out) {
    (void)str_take_run(text, " ", true);
    return str_to_i64(str_take_run(text, DIGITS, true), out);
}

uint64_t process_mark(struct str mutex_text) {
    struct str rest = after(mutex_text, STR("\ncycles/second="));
    int64_t rate;
    return take_number(&rest, &rate) ? (uint64_t)rate : 0;
}

bool process_age(struct str heap_text, int64_t now, int64_t *age) {
    struct str count_text = after(heap_text, STR("\n# NumGC = "));
    struct str ends = after(heap_text, STR("\n# PauseEnd = ["));
    int64_t count, end, first = now, remembered = 0;
    if (!take_number(&count_text, &count))
        return false;
    while (take_number(&ends, &end)) {
        remembered += end > 0;
        first = end > 0 && end < first ? end : first;
    }
    if (count && !remembered)
        return false;
    double estimate = count ? (double)(now - first) * (double)count / (double)remembered : 0;
    *age = estimate < (double)INT64_MAX ? (int64_t)estimate : INT64_MAX;
    return true;
}
