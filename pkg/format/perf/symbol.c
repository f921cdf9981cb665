#include "pkg/format/common/text.h"
#include "pkg/format/perf/line.h"
#include "pkg/format/perf/name.h"
#include "pkg/model/address.h"

#define UNKNOWN STR("[unknown]")

static struct str without_offset(struct str symbol) {
    struct str before = symbol;
    while (before.len && str_hex_digit(before.ptr[before.len - 1]) >= 0)
        before.len--;
    bool found = before.len < symbol.len && str_has_suffix(before, STR("+0x"));
    return found ? str_slice(before, 0, before.len - strlen("+0x")) : symbol;
}

static struct str kind_of(struct str module) {
    struct str base = address_base_name(module);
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

static void write_tidy(struct str name, struct buf *out) {
    name = perf_without_arguments(name);
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == ';')
            buf_byte(out, ':');
        else if (name.ptr[i] != '"' && name.ptr[i] != '\'')
            buf_byte(out, name.ptr[i]);
    }
}

static void reverse_from(struct ids *ids, size_t first) {
    for (size_t low = first, high = ids->len; low + 1 < high; low++) {
        uint32_t held = ids->at[low];
        ids->at[low] = ids->at[--high];
        ids->at[high] = held;
    }
}

bool perf_add_symbol(struct profile *profile, struct str symbol, bool in_java, struct ids *out,
                     struct status *st) {
    /* `-F +dsoff` adds an offset to the module too. */
    struct str module = text_without_deleted(without_offset(perf_take_module(&symbol)));
    symbol = without_offset(symbol);
    symbol = symbol.len ? symbol : UNKNOWN;
    struct buf name = {0}, unknown = {0};
    if (str_equal(symbol, UNKNOWN) && module.len && !str_equal(module, UNKNOWN)) {
        buf_byte(&unknown, '[');
        buf_str(&unknown, address_base_name(module));
        buf_byte(&unknown, ']');
        symbol = buf_view(&unknown);
    }
    size_t first = out->len;
    bool ok = buf_ok(&unknown, st);
    for (; ok && symbol.len; name.len = 0) {
        bool inlined = out->len > first;
        write_tidy(perf_take_outermost(&symbol), &name);
        buf_text(&name, inlined ? "_[i]" : "");
        struct profile_frame frame = {.name = buf_view(&name),
                                      .kind = inlined ? STR("inlined") : kind_of(module)};
        if (in_java && str_has_prefix(frame.name, STR("L")) && str_contains(frame.name, STR("/")))
            frame.name = str_slice(frame.name, 1, frame.name.len);
        uint32_t location;
        ok = buf_ok(&name, st) && profile_add_frame(profile, &frame, &location, st) &&
             vec_push(out, location, st);
    }
    reverse_from(out, first);
    buf_release(&name);
    buf_release(&unknown);
    return ok;
}
