#include "pkg/format/common/reader.h"

#include "pkg/format/common/anonymous.h"

/* September 2001. No machine has been up for so long, and no profile is so old. */
#define EARLIEST_UNIX_TIME INT64_C(1000000000000000000)

struct profile *reader_begin(struct format_result *out, struct str type, struct str unit,
                             struct status *st) {
    struct profile *profile = profile_list_add(&out->profiles, st);
    if (!profile || !profile_add_type(profile, type, unit, st))
        return NULL;
    profile->default_type = profile->types.at[0].type;
    return profile;
}

bool reader_period(struct profile *profile, struct str type, struct str unit, int64_t period,
                   struct status *st) {
    profile->period = period;
    return profile_add_string(profile, type, &profile->period_type.type, st) &&
           profile_add_string(profile, unit, &profile->period_type.unit, st);
}

bool reader_label(struct profile *profile, const char *name, struct str value, struct status *st) {
    struct profile_label label;
    if (!value.len)
        return true;
    return profile_add_string(profile, str_from(name), &label.name, st) &&
           profile_add_string(profile, value, &label.value, st) &&
           vec_push(&profile->own_labels, label, st);
}

bool reader_placed_frame(struct profile *profile, struct profile_frame frame, int64_t column,
                         uint32_t *location, struct status *st) {
    if (!frame.file.len || !anonymous_is(frame.name))
        return profile_add_frame(profile, &frame, location, st);
    struct buf name = {0};
    anonymous_write(&name, frame.file, frame.line, column);
    frame.name = buf_view(&name);
    bool ok = buf_ok(&name, st) && profile_add_frame(profile, &frame, location, st);
    buf_release(&name);
    return ok;
}

bool reader_add_values(struct profile *profile, size_t sample, const int64_t *values) {
    int64_t *sums = &profile->values.at[sample * profile->types.len];
    for (size_t i = 0; i < profile->types.len; i++)
        if (__builtin_add_overflow(sums[i], values[i], &sums[i]))
            return false;
    return true;
}

void reader_set_clock(struct profile *profile, int64_t start, int64_t end) {
    profile->time = start;
    profile->duration = end > start ? end - start : 0;
    profile->foreign_clock = start < EARLIEST_UNIX_TIME;
}

bool reader_round(long double value, int64_t *out) {
    if (!(value > -0x1p62L + 1 && value < 0x1p62L - 1))
        return false;
    *out = (int64_t)(value < 0 ? value - 0.5L : value + 0.5L);
    return true;
}

struct str reader_process_name(const struct format_options *options, uint64_t pid,
                               struct str name) {
    for (size_t i = options->pid_comm_count; i--;)
        if (options->pid_comm[i].pid == pid)
            return options->pid_comm[i].name;
    return name;
}
