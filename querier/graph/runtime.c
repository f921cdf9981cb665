/* For Java and Node.js, the results are those of nflxprofile's stack processors, oddities included,
 * except where those lose the name of a function. */
#include "querier/graph/runtime.h"

#include <ctype.h>

#include "pkg/format/common/anonymous.h"

#define HEX_DIGITS "0123456789abcdef"
#define ADAPTOR STR("ArgumentsAdaptorTrampoline")

enum { LEAST_HASH = 7 };

static struct str after(struct str s, size_t skipped) {
    return str_slice(s, skipped, s.len);
}

/* All of `s` if it lacks `part`. */
static struct str before(struct str s, struct str part) {
    return str_slice(s, 0, str_find(s, part));
}

/* Takes a number or a hash off the front of `s`, if a whole word is one. A short word that starts
 * with a letter is a name, such as the method `add`, unless a number is `expected`. */
static bool skip_number(struct str *s, bool expected) {
    struct str rest = *s;
    (void)str_take_prefix(&rest, STR("0x"));
    size_t digits = str_take_run(&rest, HEX_DIGITS, true).len;
    if (!digits || (rest.len && isalnum((unsigned char)rest.ptr[0])))
        return false;
    if (!expected && digits < LEAST_HASH && !isdigit((unsigned char)s->ptr[0]))
        return false;
    *s = rest;
    return true;
}

/* As in "$12/0x00007f.1831932724", or the "_" that JFR's reader leaves for that. */
static void skip_numbers(struct str *s) {
    for (struct str rest = *s; rest.len; *s = rest) {
        if (str_take_prefix(&rest, STR("_"))) {
            (void)skip_number(&rest, true);
            continue;
        }
        bool is_joined = rest.ptr[0] && strchr("$/.+", rest.ptr[0]);
        rest = after(rest, is_joined);
        if (!skip_number(&rest, false))
            return;
    }
}

static void write_dotted(struct str text, struct buf *out) {
    for (size_t i = 0; i < text.len; i++)
        buf_byte(out, (char)(text.ptr[i] == '/' ? '.' : text.ptr[i]));
}

/* Takes from `name`, which follows a `$$`, what differs from run to run. */
static void write_generated(struct str *name, struct buf *out) {
    static const char *const numbered[] = {"Lambda", "_javassist", "_jvst"};
    if (skip_number(name, false))
        return;
    buf_text(out, "$$");
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        if (str_take_prefix(name, str_from(numbered[i]))) {
            buf_text(out, numbered[i]);
            (void)skip_number(name, true);
            skip_numbers(name);
            return;
        }
    }
}

/* The name of a generated class has numbers after `$$`. Its words stay, as do those after the `$$`
 * of Scala and Kotlin, and the method. */
static void write_stable(struct str name, struct buf *out) {
    while (name.len) {
        struct str plain = before(name, STR("$$"));
        write_dotted(plain, out);
        name = after(name, plain.len);
        if (str_take_prefix(&name, STR("$$")))
            write_generated(&name, out);
    }
}

static unsigned rewrite_java(struct frame *frame, struct buf *scratch) {
    struct str class = before(frame->name, STR("::")), method = after(frame->name, class.len);
    if (method.len) /* perf-map-agent's form, in which a lambda is known by its class alone */
        class = before(class, STR("$$Lambda"));
    if (str_is(frame->kind, "jit") || str_is(frame->kind, "inlined"))
        str_take_prefix(&class, STR("L"));
    class.len -= str_has_suffix(class, STR(";"));
    scratch->len = 0;
    write_stable(class, scratch);
    if (str_take_prefix(&method, STR("::"))) {
        buf_text(scratch, "::");
        buf_str(scratch, before(method, STR("::")));
    }
    frame->name = buf_view(scratch);
    return str_contains(frame->name, STR("Interpreter")) ? RUNTIME_NOISE : 0;
}

/* Takes V8's prefix and its mark of the compiler's tier off a JavaScript name. */
static unsigned strip_javascript(struct str *name) {
    if (str_take_prefix(name, STR("JS:"))) {
        if (str_take_prefix(name, STR("*")))
            return RUNTIME_JAVASCRIPT | RUNTIME_OPTIMIZED;
        (void)(str_take_prefix(name, STR("~")) || str_take_prefix(name, STR("^")) ||
               str_take_prefix(name, STR("+")));
        return RUNTIME_JAVASCRIPT;
    }
    bool compiled = str_take_prefix(name, STR("LazyCompile:"));
    if (!compiled && !str_take_prefix(name, STR("InterpretedFunction:")))
        return 0;
    str_take_prefix(name, STR("*"));
    return RUNTIME_JAVASCRIPT | (compiled ? RUNTIME_OPTIMIZED : 0);
}

/* The file begins at the first word that holds a `/` or a `:`. */
static void split_off_file(struct frame *frame) {
    struct str text = frame->name;
    for (size_t i = 0, word = 0; i < text.len; i++) {
        if (text.ptr[i] == ' ') {
            word = i + 1;
        } else if (text.ptr[i] == '/' || text.ptr[i] == ':') {
            frame->name = str_slice(text, 0, word ? word - 1 : 0);
            frame->file = after(text, word);
            return;
        }
    }
}

/* Takes ":12" off the end of a place. */
static bool take_place_number(struct str *place, int64_t *number) {
    size_t colon = str_find_last(*place, STR(":"));
    if (colon == STR_NONE || !str_to_i64(after(*place, colon + 1), number))
        return false;
    place->len = colon;
    return true;
}

/* V8 writes a file as "a.js:10" or "a.js:10:3". */
static struct str anonymous_name(const struct frame *frame, struct buf *scratch) {
    struct str file = frame->file;
    int64_t line = frame->line, column = 0, number;
    if (!file.len)
        return STR("(anonymous)");
    if (take_place_number(&file, &line) && take_place_number(&file, &number)) {
        column = line;
        line = number;
    }
    scratch->len = 0;
    anonymous_write(scratch, file, line, column);
    return buf_view(scratch);
}

static unsigned rewrite_nodejs(struct frame *frame, struct buf *scratch) {
    unsigned traits = strip_javascript(&frame->name);
    if (traits && str_contains(frame->name, STR(" ")))
        split_off_file(frame);
    /* After the older prefixes, the mark of the tier stays in the name. */
    bool is_mark = traits && (str_is(frame->name, "~") || str_is(frame->name, "^"));
    if (is_mark || anonymous_is(frame->name))
        frame->name = anonymous_name(frame, scratch);
    return traits | (str_contains(frame->name, ADAPTOR) ? RUNTIME_NOISE : 0);
}

static struct str package_of(struct str location) {
    const struct str modules = STR("node_modules");
    location = str_slice(location, 0, str_find_last(location, STR(":")));
    size_t at = str_find_last(location, modules);
    struct str rest, name;
    if (at != STR_NONE && str_cut(after(location, at), '/', &name, &rest)) {
        name = before(rest, STR("/"));
        if (str_has_prefix(name, STR("@")))
            name =
                str_slice(rest, 0, name.len + 1 + before(after(rest, name.len + 1), STR("/")).len);
        return name;
    }
    return str_has_prefix(location, STR("/")) || str_contains(location, STR("[eval"))
               ? STR("(app code)")
               : STR("(node api)");
}

/* V8's own glue, which belongs to whatever group it runs in. */
static bool is_glue(struct str name) {
    static const char *const builtins[] = {"Construct", "LoadIC", "StoreIC",
                                           "InterpreterEntryTrampoline"};
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (str_has_prefix(name, STR("Builtin")) && str_contains(name, str_from(builtins[i])))
            return true;
    return str_contains(name, ADAPTOR) || str_has_prefix(name, STR("BytecodeHandler"));
}

static unsigned rewrite_package(struct frame *frame) {
    struct str name = frame->name, function, location;
    struct str group = str_is(frame->kind, "kernel") ? STR("(kernel)") : STR(RUNTIME_NATIVE_GROUP);
    unsigned traits = is_glue(name) ? RUNTIME_NOISE : 0;
    if (strip_javascript(&name) && str_cut(name, ' ', &function, &location))
        group = package_of(location);
    *frame = (struct frame){.name = group};
    return traits;
}

static bool is_one_of(struct str name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (str_is(name, names[i]))
            return true;
    return false;
}

bool runtime_is_go(struct str name) {
    /* Work that the runtime does for no caller would otherwise be left with no frame at all. */
    static const char *const roots[] = {"gcBgMarkWorker", "bgsweep", "bgscavenge", "mcall",
                                        "mstart",         "_System", "_GC",        "_ExternalCode"};
    static const char *const assembly[] = {"aeshashbody",
                                           "callRet",
                                           "cmpbody",
                                           "countbody",
                                           "gcWriteBarrier",
                                           "gogo",
                                           "gosave_systemstack_switch",
                                           "indexbody",
                                           "indexbytebody",
                                           "memeqbody"};
    if (str_take_prefix(&name, STR("runtime.")))
        return !is_one_of(name, roots, COUNT_OF(roots));
    return str_has_prefix(name, STR("runtime/internal/")) ||
           str_has_prefix(name, STR("internal/runtime/")) ||
           is_one_of(name, assembly, COUNT_OF(assembly));
}

unsigned runtime_rewrite(enum view_runtime runtime, struct frame *frame, struct buf *scratch) {
    switch (runtime) {
    case VIEW_RUNTIME_JAVA:
        return rewrite_java(frame, scratch);
    case VIEW_RUNTIME_NODEJS:
        return rewrite_nodejs(frame, scratch);
    case VIEW_RUNTIME_NODEJS_PACKAGE:
        return rewrite_package(frame);
    case VIEW_RUNTIME_GO:
        return runtime_is_go(frame->name) ? RUNTIME_NOISE : 0;
    case VIEW_RUNTIME_NONE:
        break;
    }
    return 0;
}
