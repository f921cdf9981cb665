/* The CPU profile of gperftools. It is made of words in the size and byte order of the program:
 *
 *     0  3  0  PERIOD  0              the header; the period is in microseconds
 *     COUNT  DEPTH  ADDRESS...        a record, leaf first; a stack may have several
 *     0  1  0                         the end
 *
 * The text of /proc/PID/maps follows. */
#include "pkg/format/common/reader.h"
#include "pkg/format/common/scale.h"
#include "pkg/format/native/addresses.h"

enum { HEADER_WORDS = 5, PERIOD_WORD = 3, NANOSECONDS_IN_MICROSECOND = 1000 };

struct words {
    struct str rest;
    size_t size;
    bool big_endian;
};

static size_t words_left(const struct words *words) {
    return words->rest.len / words->size;
}

/* One must be left. */
static uint64_t take_word(struct words *words) {
    uint64_t word = 0;
    for (size_t i = 0; i < words->size; i++)
        word = word << 8 | (uint8_t)words->rest.ptr[words->big_endian ? i : words->size - 1 - i];
    words->rest = str_slice(words->rest, words->size, words->rest.len);
    return word;
}

static bool take_header(struct words *words, uint64_t *period) {
    static const uint64_t expected[HEADER_WORDS] = {0, 3, 0, 0, 0};
    if (words_left(words) < HEADER_WORDS)
        return false;
    for (size_t i = 0; i < HEADER_WORDS; i++) {
        uint64_t word = take_word(words);
        if (i == PERIOD_WORD)
            *period = word;
        else if (word != expected[i])
            return false;
    }
    return *period && *period <= UINT32_MAX;
}

static bool open_words(struct str bytes, struct words *words, uint64_t *period) {
    static const struct words layouts[] = {
        {.size = 8}, {.size = 4}, {.size = 8, .big_endian = true}, {.size = 4, .big_endian = true}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        *words = layouts[i];
        words->rest = bytes;
        if (take_header(words, period))
            return true;
    }
    return false;
}

static bool detect_gperftools(struct str bytes) {
    struct words words;
    uint64_t period;
    return open_words(bytes, &words, &period);
}

/* The leaf is where the signal came, and the others are return addresses. Some unwinders give the
 * leaf a second time. */
static bool read_stack(struct words *words, uint64_t depth, struct addresses *addresses,
                       struct status *st) {
    uint64_t leaf = 0;
    addresses->stack.len = 0;
    for (uint64_t i = 0; i < depth; i++) {
        uint64_t address = take_word(words);
        leaf = i ? leaf : address;
        if (!address || (i == 1 && address == leaf))
            continue;
        if (!addresses_push(addresses, i ? address - 1 : address, st))
            return false;
    }
    return true;
}

/* *ended is whether the end was found. */
static bool read_records(struct words *words, struct addresses *addresses, bool *ended,
                         struct status *st) {
    while (words_left(words) >= 2) {
        uint64_t count = take_word(words);
        uint64_t depth = take_word(words);
        int64_t values[2];
        if (depth > words_left(words))
            break;
        if (!read_stack(words, depth, addresses, st))
            return false;
        *ended = !count && depth == 1 && !addresses->stack.len;
        if (*ended)
            break;
        if (__builtin_mul_overflow(count, addresses->profile->period, &values[1]))
            return scale_too_large(st);
        values[0] = (int64_t)count;
        if (!addresses_add_sample(addresses, values, st))
            return false;
    }
    return true;
}

static bool read_body(struct words *words, struct addresses *addresses, struct buf *notes,
                      struct status *st) {
    bool ended = false;
    if (!read_records(words, addresses, &ended, st))
        return false;
    struct lines map = lines_over(words->rest);
    if (ended)
        return addresses_read_map(addresses, &map, notes, st);
    buf_printf(notes,
               "it is cut off or damaged after %zu records, and so has no memory map; a program "
               "must exit or call ProfilerStop to finish its profile\n",
               addresses->profile->samples.len);
    return true;
}

static bool read_gperftools(struct str bytes, const struct format_options *options,
                            struct format_result *out, struct status *st) {
    (void)options;
    struct words words;
    uint64_t period;
    if (!open_words(bytes, &words, &period))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it lacks the header of a gperftools CPU profile; the format of a heap "
                           "profile is named tcmalloc");
    struct profile *profile = profile_list_add(&out->profiles, st);
    struct addresses addresses = {.profile = profile};
    bool ok = profile && profile_add_type(profile, STR("samples"), STR("count"), st) &&
              profile_add_type(profile, STR("cpu"), STR("nanoseconds"), st) &&
              reader_period(profile, STR("cpu"), STR("nanoseconds"),
                            (int64_t)period * NANOSECONDS_IN_MICROSECOND, st) &&
              read_body(&words, &addresses, &out->notes, st);
    addresses_release(&addresses);
    return ok;
}

const struct format format_gperftools = {
    .name = "gperftools",
    .has_pprof_types = true,
    .detect = detect_gperftools,
    .read = read_gperftools,
};
