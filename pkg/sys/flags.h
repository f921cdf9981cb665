/* Command-line flags, described by constant tables that parsing, help, the man page and completion
 * all read. A flag's value lands in a member of a struct of settings.
 *
 * `--name value`, `--name=value` and `-l value` are the same. Flags and arguments may be mixed, and
 * `--` ends the flags. The last of a repeated flag wins, unless it is a list. */
#ifndef SYS_FLAGS_H
#define SYS_FLAGS_H
#include "pkg/base/buf.h"
#include "pkg/base/vec.h"

enum flag_kind {                /* the member's type, and how a value is written */
                 FLAG_SWITCH,   /* bool; takes no value, but for =true or =false */
                 FLAG_TEXT,     /* const char *; NULL if not given */
                 FLAG_LIST,     /* struct flag_list; may be repeated */
                 FLAG_CHOICE,   /* an int or an enum: the index of one of `choices` */
                 FLAG_NUMBER,   /* an integer of 4 or 8 bytes, no less than `least` */
                 FLAG_SIZE,     /* the same, in bytes: 4096, 512MiB, 1.5GB */
                 FLAG_DURATION, /* int64_t nanoseconds: 250ms, 1h30m, 31d */
                 FLAG_TIME, /* int64_t Unix nanoseconds: now-1h, 2030-01-31T12:00:00Z, 1896091200 */
};

struct flag_list {
    VEC_OF(const char *);
};

struct flag { /* NOLINT(clang-analyzer-optin.performance.Padding): ordered as rows are written */
    const char *name; /* without dashes; NULL ends a table */
    enum flag_kind kind;
    size_t offset, size;  /* from FLAG_AT */
    const char *value;    /* what help calls the value; FILE and DIR are completed as such */
    const char *fallback; /* the default, as a user would write it; NULL leaves the member 0 */
    const char *help;
    char letter;
    bool is_optional; /* an int64_t that is FLAG_ABSENT unless it is given */
    int64_t least;
    const char *const *choices; /* ends with NULL; "" cannot be chosen. For text, only hints */
};

enum { FLAG_ABSENT = -1 };

#define FLAG_AT(type, member) offsetof(type, member), sizeof(((type *)0)->member)

/* A table, and where the struct that it describes lies within the settings. */
struct flag_group {
    const char *title;
    const struct flag *flags; /* NULL ends a list of groups */
    size_t offset;
    bool from_environment; /* --max-size can also be set as FORNAX_MAX_SIZE */
};

#define FLAGS_ENVIRONMENT_PREFIX "FORNAX_"

/* Fills zeroed `settings` from the defaults, then the environment, then `words`, and appends what
 * is no flag to `arguments`. Text is borrowed. A mistake is STATUS_INVALID_ARGUMENT. Call
 * flags_release either way. */
typedef bool flags_parser(const struct flag_group *groups, void *settings, char *const *words,
                          size_t count, struct flag_list *arguments, struct status *st);
flags_parser flags_parse;

/* The same, but a `--` between two arguments is an argument too, and flags may follow it. */
flags_parser flags_parse_sides;

void flags_release(const struct flag_group *groups, void *settings);

/* "-o, --output FILE", and the help with its choices and its default. */
void flag_write_synopsis(const struct flag *flag, struct buf *out);
void flag_write_help(const struct flag *flag, struct buf *out);

/* Finds what a mistyped word may have meant. Start with {word}, and offer each candidate. */
struct flag_guess {
    struct str word;
    const char *best; /* NULL while none is near */
    size_t distance;
};
void flag_guess_offer(struct flag_guess *guess, const char *candidate);

/* The index of `word` among `choices`. The error lists them. */
bool flag_choose(const char *const *choices, const char *word, int *index, struct status *st);
#endif
