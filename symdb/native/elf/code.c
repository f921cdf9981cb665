#include "symdb/native/elf/code.h"

#include "pkg/codec/utf8.h"

bool code_init(struct code *code, struct status *st) {
    uint32_t id;
    *code = (struct code){0};
    return strtab_intern(&code->texts, STR(""), &id, st) &&
           intern_item(&code->functions, &code->function_index, &(struct code_function){0}, &id,
                       st) &&
           intern_item(&code->scopes, &code->scope_index, &(struct code_scope){0}, &id, st);
}

void code_release(struct code *code) {
    strtab_release(&code->texts);
    vec_release(&code->functions);
    vec_release(&code->scopes);
    vec_release(&code->spans);
    hashindex_release(&code->function_index);
    hashindex_release(&code->scope_index);
    vec_release(&code->demangled);
    demangler_release(&code->demangler);
    buf_release(&code->clean);
}

bool code_text(struct code *code, struct str text, uint32_t *id, struct status *st) {
    enum { MOST_GROWTH = 3 }; /* a bad byte becomes U+FFFD */
    text = str_slice(text, 0, TABLE_MAX_TEXT);
    if (utf8_is_clean(text))
        return strtab_intern(&code->texts, text, id, st);
    code->clean.len = 0;
    utf8_clean(&code->clean, str_slice(text, 0, TABLE_MAX_TEXT / MOST_GROWTH));
    return buf_ok(&code->clean, st) && strtab_intern(&code->texts, buf_view(&code->clean), id, st);
}

static bool demangle(struct code *code, uint32_t symbol, uint32_t *name, struct status *st) {
    struct str text = code->texts.at[symbol];
    *name = symbol;
    if (!demangle_applies(text))
        return true;
    if (!vec_resize(&code->demangled, code->texts.len, st))
        return false;
    uint32_t *known = &code->demangled.at[symbol];
    if (!*known &&
        (!demangle_name(&code->demangler, text, &text, st) || !code_text(code, text, known, st)))
        return false;
    *name = *known;
    return true;
}

bool code_function(struct code *code, struct str symbol, uint64_t start_line, uint32_t *id,
                   struct status *st) {
    struct code_function function = {.start_line = (uint32_t)start_line};
    return code_text(code, symbol, &function.system_name, st) &&
           demangle(code, function.system_name, &function.name, st) &&
           intern_item(&code->functions, &code->function_index, &function, id, st);
}

bool code_scope(struct code *code, uint32_t function, struct code_place call, uint32_t *id,
                struct status *st) {
    struct code_scope scope = {function, code->scopes.at[call.scope].depth + 1,
                               call.scope ? call : (struct code_place){0}};
    *id = call.scope;
    return scope.depth > TABLE_MAX_DEPTH ||
           intern_item(&code->scopes, &code->scope_index, &scope, id, st);
}

static uint64_t end_of(const struct code_span *span) {
    return span->start + span->size;
}

/* The first settled span that ends after the address. */
static size_t seek(const struct code *code, uint64_t address) {
    size_t low = 0, high = code->settled;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (end_of(&code->spans.at[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool append(struct code *code, uint64_t start, uint64_t end, struct code_place place,
                   struct status *st) {
    struct code_span *last =
        code->spans.len > code->settled ? &code->spans.at[code->spans.len - 1] : NULL;
    if (last && end_of(last) == start && end - last->start <= UINT32_MAX &&
        memcmp(&last->place, &place, sizeof place) == 0) {
        last->size = (uint32_t)(end - last->start);
        return true;
    }
    uint32_t size = end - start < UINT32_MAX ? (uint32_t)(end - start) : UINT32_MAX;
    return vec_push(&code->spans, ((struct code_span){start, size, place}), st);
}

bool code_add(struct code *code, uint64_t start, uint64_t end, struct code_place place,
              struct status *st) {
    for (size_t i = seek(code, start); start < end && i < code->settled; i++) {
        struct code_span known = code->spans.at[i];
        if (known.start >= end)
            break;
        if (known.start > start && !append(code, start, known.start, place, st))
            return false;
        start = end_of(&known);
    }
    return start >= end || append(code, start, end, place, st);
}

bool code_covers(const struct code *code, uint64_t start, uint64_t end) {
    for (size_t i = seek(code, start); start < end && i < code->settled; i++) {
        if (code->spans.at[i].start > start)
            return false;
        start = end_of(&code->spans.at[i]);
    }
    return start >= end;
}

static int compare_spans(const void *left, const void *right) {
    const struct code_span *a = left, *b = right;
    int order = COMPARE(a->start, b->start);
    if (!order)
        order = COMPARE(a->place.scope, b->place.scope);
    if (!order)
        order = COMPARE(numtab_pair(a->place.file, a->place.line),
                        numtab_pair(b->place.file, b->place.line));
    return order ? order : COMPARE(a->size, b->size);
}

/* Spans overlap where the linker has folded equal functions. The first one read then wins. */
bool code_settle(struct code *code) {
    if (code->spans.len == code->settled)
        return false;
    struct code_span *spans = code->spans.at;
    vec_sort(spans, code->spans.len, sizeof *spans, compare_spans);
    size_t kept = 1;
    for (size_t i = 1; i < code->spans.len; i++) {
        uint64_t taken = end_of(&spans[kept - 1]), end = end_of(&spans[i]);
        uint64_t start = spans[i].start > taken ? spans[i].start : taken;
        if (start < end)
            spans[kept++] = (struct code_span){start, (uint32_t)(end - start), spans[i].place};
    }
    code->settled = code->spans.len = kept;
    return true;
}
