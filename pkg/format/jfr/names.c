#include "pkg/format/jfr/names.h"

#include "pkg/base/mem.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"

static size_t take_run(struct str *s, const char *characters) {
    return str_take_run(s, characters, true).len;
}

/* This takes from the end. */
static size_t drop_run(struct str *s, const char *characters) {
    size_t count = 0;
    for (; s->len && s->ptr[s->len - 1] && strchr(characters, s->ptr[s->len - 1]); s->len--)
        count++;
    return count;
}

static bool drop(struct str *s, const char *suffix) {
    if (!str_has_suffix(*s, str_from(suffix)))
        return false;
    s->len -= strlen(suffix);
    return true;
}

static bool drop_separator(struct str *s) {
    return drop(s, "/") || drop(s, ".") || drop(s, "+");
}

/* A hidden class ends in an address, a hash or both, in one of many spellings: `/0x7f01`,
 * `.0x7f01`, `+0x7f01/5929`, `/5929`. The name of a library may end in a number too, but it has no
 * `$`. */
static struct str without_hidden_tail(struct str name) {
    struct str s = name, rest = name;
    if (drop_run(&rest, DIGITS) && drop_separator(&rest))
        s = rest;
    rest = s;
    bool hex = drop_run(&rest, HEX_DIGITS);
    if (hex && (drop(&rest, "0x") || str_contains(rest, STR("$$Lambda"))) && drop_separator(&rest))
        return rest;
    return str_contains(s, STR("$")) ? s : name;
}

/* Lambdas, reflection's accessors and proxies are numbered in the order of their first use. */
static struct str without_serial_number(struct str name) {
    static const char *const stems[] = {
        "$$Lambda",
        "/$Proxy",
        "reflect/GeneratedMethodAccessor",
        "reflect/GeneratedConstructorAccessor",
        "reflect/GeneratedSerializationConstructorAccessor",
    };
    struct str s = name;
    if (!drop_run(&s, DIGITS))
        return name;
    drop(&s, "$");
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (str_has_suffix(s, str_from(stems[i])) && s.len > strlen(stems[i]))
            return s;
    return name;
}

static struct str without_cglib_hash(struct str name) {
    static const char *const markers[] = {"$$EnhancerBySpringCGLIB$$", "$$FastClassBySpringCGLIB$$",
                                          "$$EnhancerByCGLIB$$", "$$FastClassByCGLIB$$"};
    if (!str_contains(name, STR("CGLIB$$")))
        return name;
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        size_t at = str_find(name, str_from(markers[i]));
        if (at != STR_NONE && at)
            return str_slice(name, 0, at + strlen(markers[i]));
    }
    return name;
}

/* The module of a proxy is numbered too. */
static bool is_proxy_in_module(struct str s) {
    return str_take_prefix(&s, STR("jdk/proxy")) && take_run(&s, DIGITS) && str_is(s, "/$Proxy");
}

static bool take_zstd(struct str *s) {
    return str_take_prefix(s, STR("libzstd-jni-")) && take_run(s, DIGITS) &&
           str_take_prefix(s, STR(".")) && take_run(s, DIGITS) && str_take_prefix(s, STR(".")) &&
           take_run(s, DIGITS) && str_take_prefix(s, STR("-")) && take_run(s, DIGITS);
}

static bool take_corretto(struct str *s) {
    str_take_prefix(s, STR("lib"));
    if (!str_take_prefix(s, STR("amazonCorrettoCryptoProvider")))
        return false;
    str_take_prefix(s, STR("NativeLibraries."));
    if (take_run(s, HEX_DIGITS) != 16)
        return false;
    if (!str_take_prefix(s, STR("/libcrypto")))
        str_take_prefix(s, STR("/libamazonCorrettoCryptoProvider"));
    return true;
}

static bool take_async_profiler(struct str *s) {
    return str_take_prefix(s, STR("libasyncProfiler-")) &&
           (str_take_prefix(s, STR("linux-arm64")) || str_take_prefix(s, STR("linux-musl-x64")) ||
            str_take_prefix(s, STR("linux-x64")) || str_take_prefix(s, STR("macos"))) &&
           str_take_prefix(s, STR("-17b9a1d8156277a98ccc871afa9a8f69215f92"));
}

static const struct {
    bool (*take)(struct str *s);
    const char *name;
} libraries[] = {
    {take_zstd, "libzstd-jni-_.so"},
    {take_corretto, "libamazonCorrettoCryptoProvider_.so"},
    {take_async_profiler, "libasyncProfiler-_.so"},
};

static const char *library_name(struct str s) {
    if (!str_take_prefix(&s, STR("/tmp/")))
        str_take_prefix(&s, STR("./tmp/"));
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct str rest = s;
        if (libraries[i].take(&rest) && (str_is(rest, ".so") || str_is(rest, ".so (deleted)")))
            return libraries[i].name;
    }
    return NULL;
}

void jfr_rewrite_symbol(struct buf *text, size_t start) {
    struct str symbol = str_slice(buf_view(text), start, text->len);
    struct str stem = without_cglib_hash(without_serial_number(without_hidden_tail(symbol)));
    if (stem.len < symbol.len) {
        bool proxy = is_proxy_in_module(stem);
        text->len = proxy ? start : start + stem.len;
        buf_text(text, proxy ? "jdk/proxy_/$Proxy_" : "_");
        return;
    }
    const char *library = library_name(symbol);
    if (library) {
        text->len = start;
        buf_text(text, library);
    }
}
