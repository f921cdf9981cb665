#include "cmd/report/files.h"

#include "cmd/report/loading.h"
#include "pkg/codec/when.h"

struct files {
    struct source source; /* first, so that one points to the other */
    struct filters filters;
    struct loaded own;
    const struct loaded *loaded; /* `own`, or that of the other side */
};

static struct selection selection_of(const struct files *files, const struct selector *selector) {
    return (struct selection){
        .tenants = files->loaded->tenants.at,
        .tenant_count = files->loaded->tenants.len,
        .selector = selector,
        .end = INT64_MAX,
    };
}

struct reading {
    struct selection selection;
    enum tree_detail detail;
    struct tree *tree;
    struct profile *profile;
};

static struct reading reading_of(const struct files *files) {
    const struct filters *filters = &files->filters;
    struct reading reading = {.selection = selection_of(files, &filters->selector)};
    if (filters->has_range) {
        reading.selection.start = when_add(LOADING_EPOCH, filters->from);
        reading.selection.end = when_add(LOADING_EPOCH, filters->to - 1);
    }
    return reading;
}

static bool run_tree(void *arg, const struct reader *reader, struct status *st) {
    struct reading *reading = arg;
    return (reading->tree = read_tree(reader, &reading->selection, reading->detail, st));
}

static bool run_profile(void *arg, const struct reader *reader, struct status *st) {
    struct reading *reading = arg;
    return (reading->profile = read_profile(reader, &reading->selection, st));
}

static struct tree *files_tree(struct source *source, const struct view *view,
                               const struct view_options *options, enum tree_detail detail,
                               struct status *st) {
    (void)options;
    struct files *files = (struct files *)source;
    struct reading reading = reading_of(files);
    reading.detail = view ? view_detail(view, detail) : detail;
    if (read_run(&files->loaded->querier, NULL, run_tree, &reading, st) &&
        (!view || view_apply(view, &reading.tree, detail, NULL, st)))
        return reading.tree;
    tree_free(reading.tree);
    return NULL;
}

static struct profile *files_profile(struct source *source, struct status *st) {
    struct files *files = (struct files *)source;
    struct reading reading = reading_of(files);
    return read_run(&files->loaded->querier, NULL, run_profile, &reading, st) ? reading.profile
                                                                              : NULL;
}

static void files_free(struct source *source) {
    struct files *files = (struct files *)source;
    loaded_release(&files->own);
    filters_release(&files->filters);
    mem_free(files);
}

struct label_search {
    struct selection selection;
    struct strtab names;
};

static bool note_labels(void *arg, struct labels labels, struct status *st) {
    struct label_search *search = arg;
    uint32_t id;
    for (size_t i = 0; i < labels.len; i++)
        if (!strtab_intern(&search->names, labels.at[i].name, &id, st))
            return false;
    return true;
}

static bool run_label_search(void *arg, const struct reader *reader, struct status *st) {
    return read_series(reader, &((struct label_search *)arg)->selection, note_labels, arg, st);
}

static bool refuse_label(struct str name, const struct strtab *names, struct status *st) {
    struct buf list = {0};
    for (size_t i = 0; i < names->len; i++)
        if (!str_has_prefix(names->at[i], STR("__")))
            buf_printf(&list, "%s%.*s", list.len ? ", " : "", STR_ARG(names->at[i]));
    status_set(st, STATUS_INVALID_ARGUMENT,
               "--select: no sample has the label \"%.*s\"; the labels are %s", STR_ARG(name),
               buf_terminated(&list));
    buf_release(&list);
    return false;
}

/* A filter on what was never recorded is a mistake, whether it would keep nothing or everything. */
static bool check_labels(const struct files *files, struct status *st) {
    const struct selector *selector = &files->filters.selector;
    struct label_search search = {.selection = selection_of(files, &(struct selector){0})};
    bool ok =
        !selector->len || read_run(&files->loaded->querier, NULL, run_label_search, &search, st);
    uint32_t id;
    for (size_t i = 0; ok && search.names.len && i < selector->len; i++)
        if (!strtab_find(&search.names, selector->at[i].name, &id))
            ok = refuse_label(selector->at[i].name, &search.names, st);
    strtab_release(&search.names);
    return ok;
}

static struct files *files_new(const struct files_settings *settings, struct status *st) {
    struct files *files = mem_new(struct files, st);
    if (!files)
        return NULL;
    files->source =
        (struct source){.tree = files_tree, .profile = files_profile, .free = files_free};
    if (filters_init(&files->filters, settings, st))
        return files;
    files_free(&files->source);
    return NULL;
}

/* Points `files` at one sample type of what was loaded. */
static bool take_from(struct files *files, const struct loaded *loaded, struct str sample_type,
                      struct status *st) {
    files->loaded = loaded;
    files->source.type = loaded->type;
    files->source.type.sample_type = sample_type;
    files->source.period = loaded->period;
    files->source.time = loaded->time;
    files->source.duration = loaded->duration;
    struct selector *selector = &files->filters.selector;
    return check_labels(files, st) &&
           selector_add(selector, STR("__type__"), MATCH_EQUAL, sample_type, st) &&
           selector_add(selector, STR("__unit__"), MATCH_EQUAL, loaded->type.unit, st);
}

static struct files *load(const struct files_settings *settings, struct loading_request request,
                          struct status *st) {
    struct files *files = files_new(settings, st);
    if (!files)
        return NULL;
    request.filters = &files->filters;
    request.go_fixes = !settings->no_go_fixes;
    if (loading_run(&request, &files->own, st) &&
        take_from(files, &files->own, files->own.type.sample_type, st))
        return files;
    files_free(&files->source);
    return NULL;
}

struct source *files_open(const struct files_settings *settings, const char *const *paths,
                          size_t count, struct type_wish type, struct status *st) {
    struct loading_request request = {.paths = paths, .count = count, .type = type};
    return (struct source *)load(settings, request, st);
}

bool files_open_sides(const struct files_settings *settings, const char *path,
                      struct source **before, struct source **after, struct status *st) {
    struct loading_request request = {.paths = &path, .count = 1, .both_sides = true};
    struct files *right = load(settings, request, st);
    struct files *left = right ? files_new(settings, st) : NULL;
    if (left && take_from(left, right->loaded, STR(LOADING_BEFORE), st)) {
        *before = &left->source;
        *after = &right->source;
        return true;
    }
    if (left)
        files_free(&left->source);
    if (right)
        files_free(&right->source);
    return false;
}
