#include "pkg/format/common/text.h"
#include "pkg/format/perf/line.h"

#define ANONYMOUS STR("(anonymous namespace)")
#define UNKNOWN STR("[unknown]")

/* Both may hold spaces and parentheses, so the module is the last balanced group. */
static struct str take_module(struct str *symbol) {
    if (!str_has_suffix(*symbol, STR(")")))
        return STR("");
    size_t open = symbol->len, depth = 0;
    do {
        open--;
        depth += symbol->ptr[open] == ')';
        depth -= symbol->ptr[open] == '(';
    } while (open && depth);
    if (depth || (open && !text_is_blank(symbol->ptr[open - 1])))
        return STR("");
    struct str module = str_slice(*symbol, open + 1, symbol->len - 1);
    *symbol = text_trim_end(str_slice(*symbol, 0, open));
    return module;
}

static struct str without_offset(struct str symbol) {
    struct str before = symbol;
    while (before.len && str_hex_digit(before.ptr[before.len - 1]) >= 0)
        before.len--;
    bool found = before.len < symbol.len && str_has_suffix(before, STR("+0x"));
    return found ? str_slice(before, 0, before.len - strlen("+0x")) : symbol;
}

static struct str base_name(struct str path) {
    return str_slice(path, str_find_last(path, STR("/")) + 1, path.len);
}

static struct str kind_of(struct str module) {
    struct str base = base_name(module);
    if (str_is(module, "inlined"))
        return module;
    if (str_has_prefix(base, STR("perf-")) && str_has_suffix(base, STR(".map")))
        return STR("jit");
    bool bracketed = str_has_prefix(module, STR("[")) && !str_equal(module, UNKNOWN) &&
                     !str_is(module, "[vdso]") && !str_is(module, "[JIT app cache]");
    bool kernel = bracketed || str_has_prefix(base, STR("vmlinux")) ||
                  str_has_suffix(base, STR(".ko")) || str_contains(base, STR(".ko."));
    return kernel ? STR("kernel") : STR("user");
}

static struct str without_arguments(struct str name) {
    size_t receiver = str_find(name, STR(".("));
    if (receiver != STR_NONE && str_contains(str_slice(name, receiver, name.len), STR(").")))
        return name; /* as in net/http.(*Client).Do */
    for (size_t i = 0; i < name.len; i++)
        if (name.ptr[i] == '(' && !str_has_prefix(str_slice(name, i, name.len), ANONYMOUS))
            return str_slice(name, 0, i);
    return name;
}

static void write_tidy(struct str name, struct buf *out) {
    name = without_arguments(name);
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == ';')
            buf_byte(out, ':');
        else if (name.ptr[i] != '"' && name.ptr[i] != '\'')
            buf_byte(out, name.ptr[i]);
    }
}

/* Takes the innermost of "outer->inlined->inlined" off `symbol`; true if there is one before it. */
static bool take_inlined(struct str *symbol, struct str *piece) {
    for (size_t end = symbol->len; end >= 2; end--) {
        struct str before = {symbol->ptr, end - 2};
        if (symbol->ptr[end - 1] == '>' && symbol->ptr[end - 2] == '-' &&
            !str_has_suffix(before, STR("operator")) && !str_has_suffix(before, STR("operator-"))) {
            *piece = str_slice(*symbol, end, symbol->len);
            *symbol = before;
            return true;
        }
    }
    *piece = *symbol;
    return false;
}

bool perf_add_symbol(struct profile *profile, struct str symbol, bool in_java, struct ids *out,
                     struct status *st) {
    struct str module = take_module(&symbol), piece;
    symbol = symbol.len ? without_offset(symbol) : UNKNOWN;
    if (str_has_prefix(symbol, STR("(")) && !str_has_prefix(symbol, ANONYMOUS))
        return true;
    struct buf name = {0}, unknown = {0};
    if (str_equal(symbol, UNKNOWN) && module.len && !str_equal(module, UNKNOWN)) {
        buf_byte(&unknown, '[');
        buf_str(&unknown, base_name(module));
        buf_byte(&unknown, ']');
        symbol = buf_view(&unknown);
    }
    bool ok = buf_ok(&unknown, st);
    for (bool inlined = true; ok && inlined; name.len = 0) {
        inlined = take_inlined(&symbol, &piece);
        write_tidy(piece, &name);
        buf_text(&name, inlined ? "_[i]" : "");
        struct profile_frame frame = {.name = buf_view(&name),
                                      .kind = inlined ? STR("inlined") : kind_of(module)};
        if (in_java && str_has_prefix(frame.name, STR("L")) && str_contains(frame.name, STR("/")))
            frame.name = str_slice(frame.name, 1, frame.name.len);
        uint32_t location;
        ok = buf_ok(&name, st) && profile_add_frame(profile, &frame, &location, st) &&
             vec_push(out, location, st);
    }
    buf_release(&name);
    buf_release(&unknown);
    return ok;
}
