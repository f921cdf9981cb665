#include "tenant/active_series.h"

void active_series_expire(struct active_series *active, int64_t now) {
    for (int i = 0; i < 2 && now - active->began >= ACTIVE_SERIES_PERIOD; i++) {
        numtab_release(&active->previous);
        *active = (struct active_series){.previous = active->current,
                                         .began = active->began + ACTIVE_SERIES_PERIOD};
    }
    if (!active_series_count(active))
        active->began = now;
}

size_t active_series_count_new(const struct active_series *active, const struct numtab *series) {
    size_t count = 0;
    uint32_t id;
    for (size_t i = 0; i < series->len; i++)
        count += !numtab_find(&active->current, series->at[i], &id) &&
                 !numtab_find(&active->previous, series->at[i], &id);
    return count;
}

bool active_series_add(struct active_series *active, const struct numtab *series, size_t most,
                       struct status *st) {
    uint32_t id;
    for (size_t i = 0; i < series->len; i++) {
        if (numtab_find(&active->current, series->at[i], &id))
            continue;
        bool is_known = numtab_find(&active->previous, series->at[i], &id);
        if (!is_known && active_series_count(active) >= most)
            continue;
        if (!numtab_add(&active->current, series->at[i], &id, st))
            return false;
        active->in_both += is_known;
    }
    return true;
}

void active_series_release(struct active_series *active) {
    numtab_release(&active->current);
    numtab_release(&active->previous);
    *active = (struct active_series){0};
}
