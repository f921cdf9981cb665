#include "ingest/function_names.h"

#include "ingest/spend.h"
#include "pkg/format/common/anonymous.h"
#include "pkg/format/demangle/demangle.h"

struct renamer {
    struct prepared *item;
    struct profile *profile;
    struct demangler demangler;
    struct ids demangled; /* by string; 0 until it is known */
    struct buf name;
};

/* Any number of functions may share a string, which is then demangled once. */
static bool demangle_function(struct renamer *r, struct function *function, struct status *st) {
    struct profile *profile = r->profile;
    if (!r->demangled.len && !vec_resize(&r->demangled, profile->strings.len, st))
        return false;
    uint32_t symbol = function->name, *known = &r->demangled.at[symbol];
    if (!*known) {
        struct str from = profile_str(profile, symbol), to;
        *known = symbol;
        if (!demangle_name(&r->demangler, from, &to, st) ||
            (to.ptr != from.ptr && !profile_add_string(profile, to, known, st)))
            return false;
    }
    function->name = *known;
    if (*known != symbol && !profile_str(profile, function->system_name).len)
        function->system_name = symbol;
    return true;
}

static bool is_script(struct str file) {
    static const char *const endings[] = {".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (str_has_suffix(file, str_from(endings[i])))
            return true;
    return false;
}

/* Datadog's pprof module, which Node.js profilers are built on, writes `(anonymous:L#10:C#4)`. */
static bool read_datadog_place(struct str name, int64_t *line, int64_t *column) {
    enum { LONGEST = 64 };
    if (name.len > LONGEST || !str_take_prefix(&name, STR("(anonymous:L#")))
        return false;
    if (!str_to_i64(str_take_run(&name, "0123456789", true), line))
        return false;
    if (str_take_prefix(&name, STR(":C#")) &&
        !str_to_i64(str_take_run(&name, "0123456789", true), column))
        return false;
    return str_is(name, ")");
}

static bool is_anonymous(const struct profile *profile, const struct function *function) {
    struct str name = profile_str(profile, function->name);
    struct str file = profile_str(profile, function->file);
    int64_t line, column;
    if (!name.len)
        return is_script(file);
    return (name.ptr[0] == '(' || name.ptr[0] == '<') && file.len &&
           (anonymous_is(name) || read_datadog_place(name, &line, &column));
}

/* Writers that give no start line have one function for all that are anonymous in a file, and only
 * the lines tell those apart. So it is the line that gets a new function. */
static bool name_anonymous(struct renamer *r, struct line *line, struct status *st) {
    struct profile *profile = r->profile;
    struct function function = profile->functions.at[line->function];
    int64_t number = function.start_line > 0 ? function.start_line : line->number, column = 0;
    uint32_t index;
    (void)read_datadog_place(profile_str(profile, function.name), &number, &column);
    r->name.len = 0;
    anonymous_write(&r->name, profile_str(profile, function.file), number, column);
    if (!buf_ok(&r->name, st) ||
        !profile_add_string(profile, buf_view(&r->name), &function.name, st) ||
        !profile_add_function(profile, &function, &index, st))
        return false;
    line->function = index;
    return true;
}

static bool rename_functions(struct renamer *r, bool *changed, struct status *st) {
    struct profile *profile = r->profile;
    for (size_t i = 0; i < profile->functions.len; i++) {
        struct function *function = &profile->functions.at[i];
        uint32_t before = function->name;
        if (!profile_str(profile, function->name).len)
            function->name = function->system_name;
        if (demangle_applies(profile_str(profile, function->name)) &&
            !demangle_function(r, function, st))
            return false;
        *changed |= function->name != before || is_anonymous(profile, function);
    }
    return true;
}

/* Charges the names to the request again, as demangling may have made them longer, and names the
 * anonymous functions. */
static bool rename_lines(struct renamer *r, struct status *st) {
    struct profile *profile = r->profile;
    uint64_t bytes = 0;
    for (size_t i = 0; i < profile->lines.len; i++) {
        const struct function *function = &profile->functions.at[profile->lines.at[i].function];
        bytes +=
            profile_str(profile, function->name).len + profile_str(profile, function->file).len;
    }
    if (!spend_bytes(r->item, bytes, st))
        return false;
    for (size_t i = 0; i < profile->lines.len; i++) {
        struct line *line = &profile->lines.at[i];
        if (is_anonymous(profile, &profile->functions.at[line->function]) &&
            !name_anonymous(r, line, st))
            return false;
    }
    return true;
}

bool function_names_normalize(struct prepared *item, struct status *st) {
    struct renamer r = {
        .item = item, .profile = item->profile, .demangler.allowance.shared = item->overdraft};
    bool changed = false;
    item->refusal = INGEST_OVER_LIMIT;
    bool ok = rename_functions(&r, &changed, st) &&
              allowance_settle(&r.demangler.allowance, DEMANGLE_WORK, st) &&
              (!changed || rename_lines(&r, st));
    demangler_release(&r.demangler);
    vec_release(&r.demangled);
    buf_release(&r.name);
    return ok;
}
