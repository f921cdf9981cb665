#include "ingest/scrape/kind.h"

const struct kind_names kind_names[KIND_COUNT] = {
    [KIND_HEAP] = {"heap", "heap", "memory"},
    [KIND_MUTEX] = {"mutex", "mutex", "mutex"},
    [KIND_BLOCK] = {"block", "block", "block"},
    [KIND_GOROUTINE] = {"goroutine", "goroutine", "goroutines"},
    [KIND_CPU] = {"cpu", "profile", "process_cpu"},
};

bool kind_find(struct str name, enum scrape_kind *out) {
    for (*out = 0; *out < KIND_COUNT; ++*out)
        if (str_is(name, kind_names[*out].word) || str_is(name, kind_names[*out].page))
            return true;
    *out = KIND_HEAP;
    return str_is(name, "allocs");
}

bool kind_of_path(struct str path, enum scrape_kind *out) {
    size_t slash = str_find_last(path, STR("/"));
    return slash != STR_NONE && kind_find(str_slice(path, slash + 1, path.len), out);
}

bool kind_read_list(struct str list, bool wanted[KIND_COUNT], struct status *st) {
    for (bool more = true; more;) {
        struct str name;
        enum scrape_kind kind;
        more = str_cut(list, ',', &name, &list);
        if (!kind_find(str_trim(name), &kind))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "\"%.*s\" is none of cpu, heap, goroutine, mutex and block",
                               STR_ARG(name));
        wanted[kind] = true;
    }
    return true;
}
