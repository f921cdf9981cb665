#include "ingest/names.h"

#include "pkg/format/pprof/pprof.h"

static struct str name_for_type(struct str type) {
    static const struct {
        const char *part, *name;
    } rules[] = {
        {"cpu", "process_cpu"}, {"alloc_", "memory"}, {"inuse_", "memory"},
        {"mutex_", "mutex"},    {"block_", "block"},  {"goroutines", "goroutines"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (str_contains(type, str_from(rules[i].part)))
            return str_from(rules[i].name);
    return str_is(type, "space") || str_is(type, "objects") ? STR("memory") : STR("");
}

static struct str leaf_name(const struct profile *profile, struct sample sample) {
    if (!sample.depth)
        return STR("");
    struct location leaf = profile->locations.at[profile->frames.at[sample.first_frame]];
    if (!leaf.line_count)
        return STR("");
    uint64_t function = profile->lines.at[leaf.first_line].function;
    return profile_str(profile, profile->functions.at[function].name);
}

/* Go's block and mutex profiles have the same sample types. The stacks of the one end where a
 * goroutine waits, and those of the other where a lock is let go. */
static bool is_block_profile(const struct profile *profile) {
    static const char *const waits[] = {
        "runtime.chanrecv",     "runtime.chansend",       "runtime.select",
        "sync.(*Cond).Wait",    "sync.(*WaitGroup).Wait", "sync.(*Mutex).Lock",
        "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock",  "internal/sync.(*Mutex).Lock",
    };
    for (size_t i = 0; i < profile->samples.len; i++) {
        struct str leaf = leaf_name(profile, profile->samples.at[i]);
        for (size_t j = 0; j < COUNT_OF(waits); j++)
            if (str_has_prefix(leaf, str_from(waits[j])))
                return true;
    }
    return false;
}

struct str ingest_pprof_name(const struct profile *profile, const struct labels *display_names) {
    const struct label usual[] = {
        {STR("samples"), STR("cpu")},
        {STR("goroutine"), STR("goroutines")},
        {STR("contentions"), STR("mutex_count")},
        {STR("delay"), STR("mutex_duration")},
    };
    struct labels shown = display_names ? *display_names : (struct labels){usual, COUNT_OF(usual)};
    for (size_t i = 0; i < profile->types.len; i++)
        if (str_is(profile_str(profile, profile->types.at[i].type), "wall"))
            return STR("wall");
    struct str last = {0};
    for (size_t i = 0; i < profile->types.len; i++) {
        struct str type = profile_str(profile, profile->types.at[i].type);
        struct str display_name = labels_get(shown, type);
        last = display_name.len ? display_name : type;
        struct str name = name_for_type(last);
        if (!display_names && display_name.len && str_is(name, "mutex") &&
            is_block_profile(profile))
            return STR("block");
        if (name.len)
            return name;
    }
    return last.len ? last : str_from(format_pprof.name);
}

struct str ingest_default_name(const struct format *format, const struct profile *profile) {
    if (profile->name)
        return profile_str(profile, profile->name);
    return format->has_pprof_types ? ingest_pprof_name(profile, NULL) : str_from(format->name);
}

/* Which characters give way to `_`. */
enum spelling { NO_COLONS, NO_COLONS_OR_DASHES, WORDS_ONLY };

static bool is_allowed(char c, enum spelling spelling) {
    if (spelling != WORDS_ONLY)
        return c != ':' && (c != '-' || spelling == NO_COLONS);
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Makes a new string, as a function may share the old one. */
static bool spell(struct profile *profile, uint32_t *string, enum spelling spelling,
                  struct status *st) {
    struct str s = profile_str(profile, *string);
    size_t at = 0;
    while (at < s.len && is_allowed(s.ptr[at], spelling))
        at++;
    if (at == s.len)
        return true;
    char *copy = arena_text(&profile->text, s, st);
    if (!copy)
        return false;
    for (; at < s.len; at++)
        if (!is_allowed(copy[at], spelling))
            copy[at] = '_';
    return profile_add_string(profile, str_bytes(copy, s.len), string, st);
}

bool ingest_spell_types(const struct format *format, struct profile *profile, struct status *st) {
    bool words_only = format && !format->has_pprof_types && !profile->name;
    enum spelling of_type = words_only ? WORDS_ONLY : NO_COLONS_OR_DASHES;
    for (size_t i = 0; i < profile->types.len; i++) {
        struct value_type *type = &profile->types.at[i];
        if (!spell(profile, &type->type, of_type, st) ||
            !spell(profile, &type->unit, words_only ? WORDS_ONLY : NO_COLONS, st))
            return false;
    }
    return spell(profile, &profile->default_type, of_type, st) &&
           spell(profile, &profile->name, NO_COLONS, st) &&
           spell(profile, &profile->period_type.type, NO_COLONS, st) &&
           spell(profile, &profile->period_type.unit, NO_COLONS, st);
}
