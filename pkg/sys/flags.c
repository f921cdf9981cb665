#include "pkg/sys/flags.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "pkg/base/clock.h"
#include "pkg/base/size.h"
#include "pkg/codec/quantity.h"
#include "pkg/codec/when.h"

enum { LONGEST_NAME = 63 };

struct parser {
    const struct flag_group *groups;
    char *settings;
    int64_t now; /* one for all flags */
};

/* A flag, and its member. */
struct slot {
    const struct flag *flag;
    void *member;
};

static struct slot slot_of(char *settings, const struct flag_group *group,
                           const struct flag *flag) {
    return (struct slot){flag, settings + group->offset + flag->offset};
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(struct str a, struct str b) {
    size_t rows[3][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a.len; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *second_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b.len; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            row[j] = size_min(size_min(row[j - 1], above[j]) + 1,
                              above[j - 1] + (a.ptr[i - 1] != b.ptr[j - 1]));
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                row[j] = size_min(row[j], second_above[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

void flag_guess_offer(struct flag_guess *guess, const char *candidate) {
    struct str word = guess->word, other = str_from(candidate);
    if (word.len > LONGEST_NAME || other.len > LONGEST_NAME)
        return;
    size_t distance = edit_distance(word, other);
    bool near = distance <= size_min(word.len / 3, 3) ||
                (word.len > 2 && str_has_prefix(other, word)) ||
                (other.len > 2 && str_has_prefix(word, other));
    if (near && (!guess->best || distance < guess->distance))
        *guess = (struct flag_guess){word, candidate, distance};
}

static void write_choices(const char *const *choices, struct buf *out) {
    const char *separator = "";
    for (; *choices; choices++) {
        if (!**choices)
            continue;
        buf_printf(out, "%s%s", separator, *choices);
        separator = choices[1] && choices[2] ? ", " : " or ";
    }
}

bool flag_choose(const char *const *choices, const char *word, int *index, struct status *st) {
    for (*index = 0; choices[*index]; ++*index)
        if (*word && strcmp(choices[*index], word) == 0)
            return true;
    struct buf list = {0};
    write_choices(choices, &list);
    status_set(st, STATUS_INVALID_ARGUMENT, "\"%.64s\" is not %s", word, buf_terminated(&list));
    buf_release(&list);
    return false;
}

static bool not_a(const char *what, const char *text, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.64s\" is not %s", text, what);
}

static bool set_switch(bool *member, const char *text, struct status *st) {
    *member = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *member || strcmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
           not_a("true or false", text, st);
}

static bool read_integer(const struct parser *p, enum flag_kind kind, const char *text,
                         int64_t *out, struct status *st) {
    struct str s = str_from(text);
    switch (kind) {
    case FLAG_SIZE:
        return quantity_size(s, out) || not_a("a size, such as 512MiB or 20GB", text, st);
    case FLAG_DURATION:
        return quantity_duration(s, out) || not_a("a duration, such as 30s, 12h or 31d", text, st);
    case FLAG_TIME:
        return when_parse(s, p->now, out, st);
    default:
        return str_to_i64(s, out) || not_a("a whole number", text, st);
    }
}

static bool set_integer(const struct parser *p, struct slot slot, const char *text,
                        struct status *st) {
    int64_t value;
    if (!read_integer(p, slot.flag->kind, text, &value, st))
        return false;
    if (value < slot.flag->least)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.64s\" is too small", text);
    int32_t narrow = (int32_t)value;
    bool wide = slot.flag->size == sizeof value;
    assert(wide || slot.flag->size == sizeof narrow);
    if (!wide && narrow != value)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "\"%.64s\" is too large", text);
    memcpy(slot.member, wide ? (void *)&value : (void *)&narrow, slot.flag->size);
    return true;
}

static bool set_value(const struct parser *p, struct slot slot, const char *text,
                      struct status *st) {
    switch (slot.flag->kind) {
    case FLAG_SWITCH:
        return set_switch(slot.member, text, st);
    case FLAG_TEXT:
        *(const char **)slot.member = text;
        return true;
    case FLAG_LIST:
        return vec_push((struct flag_list *)slot.member, text, st);
    case FLAG_CHOICE:
        return flag_choose(slot.flag->choices, text, slot.member, st);
    default:
        return set_integer(p, slot, text, st);
    }
}

static bool set_from_environment(const struct parser *p, struct slot slot, struct status *st) {
    char name[sizeof FLAGS_ENVIRONMENT_PREFIX + LONGEST_NAME] = FLAGS_ENVIRONMENT_PREFIX;
    char *end = name + strlen(name);
    assert(strlen(slot.flag->name) <= LONGEST_NAME);
    for (const char *c = slot.flag->name; *c; c++)
        *end++ = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *text = getenv(name);
    if (!text || !*text)
        return true;
    return set_value(p, slot, text, st) || status_wrap(st, "%s", name);
}

static bool set_defaults(const struct parser *p, struct status *st) {
    for (const struct flag_group *group = p->groups; group && group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            struct slot slot = slot_of(p->settings, group, flag);
            if (flag->is_optional)
                *(int64_t *)slot.member = FLAG_ABSENT;
            if (flag->fallback && !set_value(p, slot, flag->fallback, st))
                return false;
            if (group->from_environment && !set_from_environment(p, slot, st))
                return false;
        }
    }
    return true;
}

/* `written` is "--name" or "-l". */
static bool find_flag(const struct parser *p, struct str written, struct slot *out,
                      struct status *st) {
    bool is_long = str_has_prefix(written, STR("--"));
    struct flag_guess guess = {.word = str_slice(written, is_long ? 2 : 1, written.len)};
    for (const struct flag_group *group = p->groups; group && group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            if (is_long ? str_is(guess.word, flag->name)
                        : guess.word.len == 1 && *guess.word.ptr == flag->letter) {
                *out = slot_of(p->settings, group, flag);
                return true;
            }
            flag_guess_offer(&guess, flag->name);
        }
    }
    if (!guess.best)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "unknown flag %.*s", STR_ARG(written));
    return status_fail(st, STATUS_INVALID_ARGUMENT, "unknown flag %.*s; did you mean --%s?",
                       STR_ARG(written), guess.best);
}

/* Reads the flag at words[*at], and moves on to its value if that is the next word. */
static bool parse_flag(const struct parser *p, char *const *words, size_t count, size_t *at,
                       struct status *st) {
    struct str written, rest;
    struct slot slot;
    bool joined = str_cut(str_from(words[*at]), '=', &written, &rest);
    if (!find_flag(p, written, &slot, st))
        return false;
    const char *text = "true";
    if (joined)
        text = words[*at] + written.len + 1;
    else if (slot.flag->kind != FLAG_SWITCH && *at + 1 < count)
        text = words[++*at];
    else if (slot.flag->kind != FLAG_SWITCH)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s needs a value", words[*at]);
    return set_value(p, slot, text, st) || status_wrap(st, "--%s", slot.flag->name);
}

static bool parse(const struct flag_group *groups, void *settings, char *const *words, size_t count,
                  bool has_sides, struct flag_list *arguments, struct status *st) {
    struct parser p = {groups, settings, clock_unix()};
    bool ok = set_defaults(&p, st), ended = false;
    for (size_t at = 0; ok && at < count; at++) {
        bool is_dashes = strcmp(words[at], "--") == 0;
        if (ended || words[at][0] != '-' || !words[at][1]) {
            ok = vec_push(arguments, words[at], st);
        } else if (is_dashes && has_sides && arguments->len && at + 1 < count) {
            ok = vec_push(arguments, words[at], st);
            ended = at + 2 == count; /* a sole word after it may begin with a dash */
        } else if (is_dashes) {
            ended = true;
        } else {
            ok = parse_flag(&p, words, count, &at, st);
        }
    }
    return ok;
}

bool flags_parse(const struct flag_group *groups, void *settings, char *const *words, size_t count,
                 struct flag_list *arguments, struct status *st) {
    return parse(groups, settings, words, count, false, arguments, st);
}

bool flags_parse_sides(const struct flag_group *groups, void *settings, char *const *words,
                       size_t count, struct flag_list *arguments, struct status *st) {
    return parse(groups, settings, words, count, true, arguments, st);
}

void flags_release(const struct flag_group *groups, void *settings) {
    for (const struct flag_group *group = groups; group && group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            struct flag_list *list = slot_of(settings, group, flag).member;
            if (flag->kind == FLAG_LIST)
                vec_release(list);
        }
    }
}

void flag_write_synopsis(const struct flag *flag, struct buf *out) {
    if (flag->letter)
        buf_printf(out, "-%c, ", flag->letter);
    buf_printf(out, "--%s", flag->name);
    if (flag->kind != FLAG_SWITCH)
        buf_printf(out, " %s", flag->value);
}

void flag_write_help(const struct flag *flag, struct buf *out) {
    buf_text(out, flag->help);
    if (flag->choices) {
        buf_text(out, ": ");
        write_choices(flag->choices, out);
    }
    if (flag->kind == FLAG_LIST)
        buf_text(out, " (may be repeated)");
    if (flag->fallback)
        buf_printf(out, " (default %s)", flag->fallback);
}
