/* The results are those of nflxprofile's stack processors, oddities included. */
#include "querier/graph/runtime.h"

#define ADAPTOR STR("ArgumentsAdaptorTrampoline")

static struct str after(struct str s, size_t skipped) {
    return str_slice(s, skipped, s.len);
}

/* All of `s` if it lacks `part`. */
static struct str before(struct str s, struct str part) {
    return str_slice(s, 0, str_find(s, part));
}

static bool skip_prefix(struct str *s, struct str prefix) {
    bool found = str_has_prefix(*s, prefix);
    if (found)
        *s = after(*s, prefix.len);
    return found;
}

static unsigned rewrite_java(struct frame *frame, struct buf *scratch) {
    struct str class = before(frame->name, STR("::")), method = after(frame->name, class.len);
    class = before(class, STR("$$"));
    if (str_is(frame->kind, "jit") || str_is(frame->kind, "inlined"))
        skip_prefix(&class, STR("L"));
    class.len -= str_has_suffix(class, STR(";"));
    scratch->len = 0;
    for (size_t i = 0; i < class.len; i++)
        buf_byte(scratch, (char)(class.ptr[i] == '/' ? '.' : class.ptr[i]));
    if (skip_prefix(&method, STR("::"))) {
        buf_text(scratch, "::");
        buf_str(scratch, before(method, STR("::")));
    }
    frame->name = buf_view(scratch);
    return str_contains(frame->name, STR("Interpreter")) ? RUNTIME_NOISE : 0;
}

/* Takes V8's prefix and its mark of the compiler's tier off a JavaScript name. */
static unsigned strip_javascript(struct str *name) {
    if (skip_prefix(name, STR("JS:"))) {
        if (skip_prefix(name, STR("*")))
            return RUNTIME_JAVASCRIPT | RUNTIME_OPTIMIZED;
        (void)(skip_prefix(name, STR("~")) || skip_prefix(name, STR("^")) ||
               skip_prefix(name, STR("+")));
        return RUNTIME_JAVASCRIPT;
    }
    bool compiled = skip_prefix(name, STR("LazyCompile:"));
    if (!compiled && !skip_prefix(name, STR("InterpretedFunction:")))
        return 0;
    skip_prefix(name, STR("*"));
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

static unsigned rewrite_nodejs(struct frame *frame) {
    unsigned traits = strip_javascript(&frame->name);
    if (traits && str_contains(frame->name, STR(" ")))
        split_off_file(frame);
    if (!frame->name.len)
        frame->name = STR("(anonymous)");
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

unsigned runtime_rewrite(enum view_runtime runtime, struct frame *frame, struct buf *scratch) {
    switch (runtime) {
    case VIEW_RUNTIME_JAVA:
        return rewrite_java(frame, scratch);
    case VIEW_RUNTIME_NODEJS:
        return rewrite_nodejs(frame);
    case VIEW_RUNTIME_NODEJS_PACKAGE:
        return rewrite_package(frame);
    case VIEW_RUNTIME_NONE:
        break;
    }
    return 0;
}
