#include "pkg/model/timeline.h"

#include "pkg/base/clock.h"
#include "pkg/codec/when.h"

#define MAX_UNTIMED_LEAD (30 * CLOCK_SECOND)

static int64_t end_of(const struct profile *profile, int64_t longest_untimed) {
    int64_t length = profile->duration > 0 ? profile->duration : 0;
    if (!profile->offsets.len && length > longest_untimed)
        length = longest_untimed;
    for (size_t i = 0; i < profile->offsets.len; i++)
        length = profile->offsets.at[i] > length ? profile->offsets.at[i] : length;
    return when_add(profile->time, length);
}

static int64_t difference(int64_t a, int64_t b) {
    return when_add(a, when_scale(b, -1));
}

static struct timeline measure(const struct profile_list *profiles, int64_t longest_untimed) {
    struct timeline all = {0};
    for (size_t i = 0; i < profiles->len; i++) {
        int64_t start = profiles->at[i]->time, end = end_of(profiles->at[i], longest_untimed);
        all.start = !i || start < all.start ? start : all.start;
        all.end = !i || end > all.end ? end : all.end;
    }
    return all;
}

struct timeline timeline_of(const struct profile_list *profiles) {
    return measure(profiles, INT64_MAX);
}

/* So that what was at `from` is at `to`. */
static void move(struct profile_list *profiles, int64_t from, int64_t to) {
    for (size_t i = 0; i < profiles->len; i++) {
        struct profile *profile = profiles->at[i];
        profile->time = when_add(to, difference(profile->time, from));
        profile->foreign_clock = false;
    }
}

void timeline_start_at(struct profile_list *profiles, int64_t start) {
    move(profiles, timeline_of(profiles).start, start);
}

void timeline_end_at(struct profile_list *profiles, int64_t end) {
    move(profiles, measure(profiles, MAX_UNTIMED_LEAD).end, end);
}
