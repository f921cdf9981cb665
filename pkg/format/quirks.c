#include "pkg/format/quirks.h"

#include "pkg/format/common/document.h"

struct str quirks_dotnet_type_name(struct str name) {
    static const char *const names[][2] = {
        {"alloc-samples", "alloc_samples"}, {"alloc-size", "alloc_size"},
        {"inuse-objects", "inuse_objects"}, {"inuse-space", "inuse_space"},
        {"lock-count", "lock_count"},       {"lock-time", "lock_time"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_is(name, names[i][0]))
            return str_from(names[i][1]);
    return name;
}

static uint64_t id_of(struct str record) {
    uint64_t numbers[2] = {0};
    (void)pprof_numbers(record, numbers, COUNT_OF(numbers)); /* the full reading reports it */
    return numbers[1];
}

bool quirks_dotnet_lacks_function_ids(const struct pprof_reader *reader) {
    const struct pprof_records *functions = &reader->records[PPROF_FUNCTION];
    for (size_t i = 0; i < functions->len; i++)
        if (id_of(functions->at[i]))
            return false;
    return functions->len == reader->records[PPROF_LOCATION].len;
}

uint64_t quirks_dotnet_function_id(const struct pprof_reader *reader, size_t position) {
    return id_of(reader->records[PPROF_LOCATION].at[position]);
}

/* A quote is taken to close its string only if what comes next may follow a string. */
static void escape_quotes(struct str text, struct buf *out) {
    bool within = false;
    for (size_t at = 0; at < text.len; at++) {
        if (within && text.ptr[at] == '\\' && at + 1 < text.len) {
            buf_byte(out, text.ptr[at++]);
        } else if (text.ptr[at] == '"') {
            size_t next = at + 1;
            while (next < text.len && (uint8_t)text.ptr[next] <= ' ')
                next++;
            bool closes = next == text.len || strchr(",:]}", text.ptr[next]);
            if (within && !closes)
                buf_byte(out, '\\');
            else
                within = !within;
        }
        buf_byte(out, text.ptr[at]);
    }
}

bool quirks_ghc_escape_quotes(struct str *text, struct buf *store, struct status *st) {
    struct status as_it_is;
    if (document_check(*text, &as_it_is))
        return true;
    if (as_it_is.code != STATUS_INVALID_ARGUMENT) {
        *st = as_it_is;
        return false;
    }
    escape_quotes(*text, store);
    *text = buf_view(store);
    return buf_ok(store, st);
}

bool quirks_ghc_plain_spaces(struct str *text, struct buf *store, struct status *st) {
    const struct str no_break = STR("\xc2\xa0");
    for (size_t at; (at = str_find(*text, no_break)) != STR_NONE;) {
        buf_add(store, text->ptr, at);
        buf_byte(store, ' ');
        *text = str_slice(*text, at + no_break.len, text->len);
    }
    if (store->len) {
        buf_str(store, *text);
        *text = buf_view(store);
    }
    return buf_ok(store, st);
}
