#include "pkg/format/perf/line.h"

#include "pkg/format/common/text.h"

static bool is_digits(struct str s) {
    for (size_t i = 0; i < s.len; i++)
        if (!text_is_digit(s.ptr[i]))
            return false;
    return s.len > 0;
}

static bool is_id(struct str s) {
    return is_digits(s) || str_is(s, "-1");
}

static bool ends_in_colon(struct str word) {
    return word.len > 1 && word.ptr[word.len - 1] == ':';
}

static bool parse_time(struct str word, int64_t *out) {
    struct str seconds, fraction;
    uint64_t whole, nanoseconds;
    if (!str_cut(str_slice(word, 0, word.len - 1), '.', &seconds, &fraction) || fraction.len > 9 ||
        !str_to_u64(seconds, &whole) || whole >= INT64_MAX / BILLION ||
        !str_to_u64(fraction, &nanoseconds))
        return false;
    for (size_t i = fraction.len; i < 9; i++)
        nanoseconds *= 10;
    *out = (int64_t)(whole * BILLION + nanoseconds);
    return true;
}

static bool parse_period(struct str word, int64_t *out) {
    return is_digits(word) && str_to_i64(word, out);
}

/* From the right, because COMM may hold anything. */
static void parse_thread(struct str text, struct perf_header *out) {
    struct str before = out->thread = text = text_trim_end(text_trim_start(text));
    struct str word = text_take_last(&before), inner = str_slice(word, 1, word.len - 1), pid, tid;
    out->pid = out->tid = out->cpu = STR("");
    if (before.len && word.ptr[0] == '[' && word.ptr[word.len - 1] == ']' && is_id(inner)) {
        while (inner.len > 1 && inner.ptr[0] == '0')
            inner = str_slice(inner, 1, inner.len);
        out->cpu = inner;
        text = before;
        word = text_take_last(&before);
    }
    if (str_cut(word, '/', &pid, &tid) && is_id(pid) && is_id(tid)) {
        out->pid = pid;
        out->tid = tid;
    } else if (is_id(word)) {
        out->tid = word;
    }
    out->comm = text_trim_end(out->tid.len ? before : text);
}

/* What follows the time. With `-F`, the event may be left out. */
static bool parse_after_time(struct str text, struct perf_header *out) {
    struct str after = text, word = text_take_first(&after);
    int64_t period = -1;
    if (parse_period(word, &period))
        word = text_take_first(&after);
    if (str_has_prefix(word, STR("PERF_RECORD_")))
        return false;
    if (word.len && !ends_in_colon(word)) {
        out->rest = text;
        return perf_parse_frame(text, &word);
    }
    out->period = period;
    out->event = str_slice(word, 0, word.len - 1);
    out->rest = after;
    return true;
}

/* With no time between them, a period is told from a thread id by having one before it. */
static bool parse_before_event(struct str text, struct perf_header *out) {
    struct str before = text;
    if (parse_period(text_take_last(&before), &out->period)) {
        parse_thread(before, out);
        if (out->tid.len && out->comm.len)
            return true;
    }
    out->period = -1;
    parse_thread(text, out);
    return out->tid.len && out->comm.len;
}

bool perf_parse_header(struct str line, struct perf_header *out) {
    *out = (struct perf_header){.time = -1, .period = -1};
    struct str rest = line;
    /* COMM has at most 15 bytes, but other writers of this format allow more. */
    for (size_t words = 0; rest.len && words < 32; words++) {
        struct str word = text_take_first(&rest);
        if (!words || !ends_in_colon(word))
            continue;
        struct str before = {line.ptr, (size_t)(word.ptr - line.ptr)};
        if (parse_time(word, &out->time)) {
            parse_thread(before, out);
            return parse_after_time(rest, out);
        }
        if (parse_before_event(before, out)) {
            out->event = str_slice(word, 0, word.len - 1);
            out->rest = rest;
            return true;
        }
    }
    return false;
}

bool perf_parse_frame(struct str line, struct str *symbol) {
    static const uint64_t hex_digits[4] = {UINT64_C(0x03ff000000000000), UINT64_C(0x7e0000007e)};
    line = text_trim_start(line);
    size_t end = 0;
    for (; end < line.len; end++) {
        uint8_t c = (uint8_t)line.ptr[end];
        if (!(hex_digits[c / 64] >> c % 64 & 1))
            break;
    }
    if (!end || (end < line.len && !text_is_blank(line.ptr[end])))
        return false;
    *symbol = text_trim_start(str_slice(line, end, line.len));
    return true;
}

bool perf_parse_source(struct str line, struct str *file, int64_t *number) {
    line = text_trim_start(line);
    if (str_has_suffix(line, STR(" (inlined)")))
        line.len -= strlen(" (inlined)");
    size_t colon = str_find_last(line, STR(":"));
    *file = STR("");
    if (colon == STR_NONE || !str_to_i64(str_slice(line, colon + 1, line.len), number))
        return str_has_suffix(line, STR("]")) || str_has_suffix(line, STR("?")); /* libc.so[9f] */
    if (!str_has_prefix(line, STR("??")))
        *file = str_slice(line, 0, colon);
    return true;
}
