#include "querier/engine/naming.h"

#include "symdb/native/symbolize.h"
#include "symdb/resolve.h"

enum { KIND_SYMBOLS = SLICE_CACHE_KIND + TREE_BY_LINE + 1 }; /* after those of the details */

/* What is kept of a slice: its names, or for pprof its symbols with those of its native code. */
struct kept {
    struct stack_names *stacks;
    struct symdb *symbols;
    size_t stack_count;
    struct used_files files; /* empty unless it has native code that a library could name */
    struct library *library;
};

/* The names of one slice, from its cache or, if it has none, made for the occasion. */
struct names {
    const struct slice *slice;
    enum tree_detail detail;
    const struct scan *scan;

    struct stack_names *stacks;
    struct kept *kept;
    struct cache_pin *pin; /* NULL if `kept` is ours */
    bool was_made;         /* and not found */
};

static int64_t wait_until(const struct scan *scan) {
    return scan->library ? library_wait_until(scan->library, scan->began, scan->cancel) : 0;
}

static void free_symbolized(void *symbolized) {
    symbolized_free(symbolized);
}

/* The slice's own symbols may hold up writers, so they are let go before any table is fetched. */
static bool open_symbols(const struct slice *slice, struct library *library, int64_t until,
                         struct symdb_ref *out, struct symbolized **native, struct status *st) {
    *native = NULL;
    if (!slice->ops->symbols(slice, out, st) ||
        (library && !symbolize_begin(out->db, library, native, st)))
        return false;
    if (!*native)
        return true;
    symdb_ref_release(out);
    *out = (struct symdb_ref){&(*native)->db, free_symbolized, .holder = *native};
    return symbolize_finish(*native, slice->tenant, until, st);
}

static void free_kept(void *arg) {
    struct kept *kept = arg;
    stack_names_free(kept->stacks);
    symdb_free(kept->symbols);
    used_files_release(&kept->files);
    mem_free(kept);
}

/* It takes the files of `native`, which may be NULL. */
static struct kept *new_kept(const struct scan *scan, const struct symdb *db,
                             struct symbolized *native, struct status *st) {
    struct kept *kept = mem_new(struct kept, st);
    if (!kept)
        return NULL;
    *kept = (struct kept){.stack_count = db->nodes.len, .library = scan->library};
    if (native) {
        kept->files = native->files;
        native->files = (struct used_files){0};
    }
    return kept;
}

static struct cache_value value_of(struct kept *kept) {
    size_t size = kept->stacks ? stack_names_size(kept->stacks) : symdb_size(kept->symbols);
    return (struct cache_value){kept, size + used_files_size(&kept->files), free_kept, false};
}

static bool check_kept(const struct kept *kept, const struct slice *slice, int64_t until,
                       bool *serves, struct status *st) {
    *serves = kept->stack_count >= slice->stack_count;
    return !*serves || !kept->files.len ||
           used_files_are_current(&kept->files, kept->library, slice->tenant, until, serves, st);
}

/* Leaves `out` as it is unless they are there, and current. */
static bool find_symbols(const struct slice *slice, const struct scan *scan,
                         const struct cache_key *key, struct symdb_ref *out, struct status *st) {
    struct cache_pin *pin;
    const struct kept *kept = cache_find(slice->cache, key, &pin);
    bool serves = false, ok = !kept || check_kept(kept, slice, wait_until(scan), &serves, st);
    if (serves)
        *out = symdb_ref_pinned(kept->symbols, pin);
    else
        cache_unpin(pin);
    return ok;
}

/* If another query has cached the symbols meanwhile, this one keeps using its own, as the other's
 * may have fewer stacks or other tables. */
static bool keep_symbols(const struct slice *slice, const struct scan *scan,
                         const struct cache_key *key, struct symbolized *native,
                         struct symdb_ref *out, struct status *st) {
    struct kept *kept = new_kept(scan, &native->db, native, st);
    if (!kept)
        return false;
    if (!(kept->symbols = symbolized_copy(native, st))) {
        free_kept(kept);
        return false;
    }
    struct cache_pin *pin;
    uintptr_t ours = (uintptr_t)kept;
    cache_forget(slice->cache, key);
    if (!(kept = cache_put(slice->cache, key, value_of(kept), &pin, st)))
        return false;
    if ((uintptr_t)kept != ours) {
        cache_unpin(pin);
        return true;
    }
    symdb_ref_release(out);
    *out = symdb_ref_pinned(kept->symbols, pin);
    return true;
}

bool naming_symbols(const struct slice *slice, const struct scan *scan, struct symdb_ref *out,
                    struct status *st) {
    struct cache_key key = {slice->id.container, slice->id.part, KIND_SYMBOLS};
    struct symbolized *native;
    if (slice->cache && !find_symbols(slice, scan, &key, out, st))
        return false;
    if (out->db)
        return true;
    if (!open_symbols(slice, scan->library, wait_until(scan), out, &native, st))
        return false;
    return !native || !slice->cache || keep_symbols(slice, scan, &key, native, out, st);
}

static struct kept *make_names(const struct names *names, int64_t until, struct status *st) {
    const struct scan *scan = names->scan;
    struct symdb_ref symbols = {.is_used_once = true};
    struct symbolized *native;
    struct kept *kept = NULL;
    if (open_symbols(names->slice, scan->library, until, &symbols, &native, st))
        kept = new_kept(scan, symbols.db, native, st);
    if (kept && !(kept->stacks = stack_names_new(symbols.db, names->detail, scan->cancel, st))) {
        free_kept(kept);
        kept = NULL;
    }
    symdb_ref_release(&symbols);
    return kept;
}

/* It waits for no file, since queries with less time may be waiting for it. */
static bool load_names(void *arg, struct cache_value *out, struct status *st) {
    struct names *names = arg;
    struct kept *kept = make_names(names, 0, st);
    if (kept)
        *out = value_of(kept);
    names->was_made = true;
    return kept != NULL;
}

static struct cache_key key_of(const struct slice *slice, enum tree_detail detail) {
    return (struct cache_key){slice->id.container, slice->id.part, SLICE_CACHE_KIND + detail};
}

unsigned naming_needs(const struct slice *slice, enum tree_detail detail, unsigned needs) {
    struct cache_key key = key_of(slice, detail);
    if (!slice->cache || !cache_has(slice->cache, &key)) /* finding it would wait for its making */
        return needs;
    struct cache_pin *pin;
    const struct kept *kept = cache_find(slice->cache, &key, &pin);
    struct status ignored; /* the naming itself will meet it again */
    bool at_hand = false;
    if (kept)
        (void)check_kept(kept, slice, 0, &at_hand, &ignored);
    cache_unpin(pin);
    return at_hand ? needs & ~(unsigned)NEED_SYMBOLS : needs;
}

/* Names that this query made after waiting for the files are used without another check, or files
 * that keep arriving could make it start over for ever. */
static bool find_kept(struct names *names, struct status *st) {
    const struct slice *slice = names->slice;
    struct cache_key key = key_of(slice, names->detail);
    for (bool has_waited = false;; names->was_made = false) {
        names->kept = cache_get(slice->cache, &key, load_names, names, &names->pin, st);
        if (!names->kept || (has_waited && names->was_made))
            return names->kept != NULL;
        bool serves, ok = check_kept(names->kept, slice, wait_until(names->scan), &serves, st);
        if (ok && serves)
            return true;
        has_waited = names->kept->stack_count >= slice->stack_count;
        if (ok)
            cache_forget(slice->cache, &key);
        cache_unpin(names->pin);
        if (!ok)
            return false;
    }
}

static bool names_open(struct names *names, struct status *st) {
    if (names->slice->cache ? !find_kept(names, st)
                            : !(names->kept = make_names(names, wait_until(names->scan), st)))
        return false;
    names->stacks = names->kept->stacks;
    return true;
}

static void names_close(struct names *names) {
    if (names->pin)
        cache_unpin(names->pin);
    else
        free_kept(names->kept);
}

static struct tree *name_all(const struct stack_names *names, uint32_t count,
                             struct stack_sums *sums, struct status *st) {
    int64_t *values = sums->values, total = sums->total;
    sums->values = NULL;
    for (uint32_t i = 0; !sums->total && i < count; i++)
        total += values[i];
    return stack_names_tree(names, values, count, total, st);
}

struct tree *naming_tree(const struct slice *slice, struct stack_sums *sums,
                         enum tree_detail detail, const struct scan *scan, struct status *st) {
    struct names names = {.slice = slice, .detail = detail, .scan = scan};
    if (!names_open(&names, st))
        return NULL;
    struct tree *tree =
        sums->values
            ? name_all(names.stacks, slice_stack_count(slice, names.stacks->stack_count), sums, st)
            : stack_names_tree_of_few(names.stacks, sums->few.at, sums->few.len, st);
    names_close(&names);
    return tree;
}

bool *naming_kept_stacks(const struct slice *slice, const struct view *view,
                         const struct scan *scan, struct status *st) {
    struct names names = {.slice = slice, .detail = view_detail(view, TREE_BY_NAME), .scan = scan};
    if (!names_open(&names, st))
        return NULL;
    bool *stacks = NULL;
    const uint32_t *node_of = names.stacks->nodes;
    uint32_t count = slice_stack_count(slice, names.stacks->stack_count);
    bool *nodes = mem_array(names.stacks->shape->count, sizeof *nodes, st);
    if (nodes && view_filter(view, names.stacks->shape, scan->cancel, nodes, st))
        stacks = node_of ? mem_array_raw(count, sizeof *stacks, st) : nodes;
    for (uint32_t i = 0; stacks && node_of && i < count; i++)
        stacks[i] = nodes[node_of[i]];
    if (stacks != nodes)
        mem_free(nodes);
    names_close(&names);
    return stacks;
}

bool naming_lend(const struct slice *slice, const struct scan *scan,
                 bool (*use)(void *arg, const struct stack_names *names, struct status *st),
                 void *arg, struct status *st) {
    struct names names = {.slice = slice, .detail = TREE_BY_NAME, .scan = scan};
    if (!names_open(&names, st))
        return false;
    bool ok = use(arg, names.stacks, st);
    names_close(&names);
    return ok;
}

static bool check_not_pending(const struct kept *kept, struct str tenant, struct status *st) {
    for (size_t i = 0; i < kept->files.len; i++) {
        struct wanted_file file = kept->files.at[i];
        if (!library_find(kept->library, tenant, &file, 1, 0, st))
            return false;
        if (!file.is_pending)
            continue;
        struct build_id_text id = build_id_format(&file.id);
        struct str name = file.id.len ? str_from(id.text) : file.name;
        return status_fail(st, STATUS_UNAVAILABLE,
                           "the symbols of %.*s are still being fetched or read", STR_ARG(name));
    }
    return true;
}

bool naming_require_symbols(const struct slice *slice, const struct scan *scan, struct status *st) {
    struct names names = {.slice = slice, .detail = TREE_BY_NAME, .scan = scan};
    if (!names_open(&names, st))
        return false;
    bool ok = check_not_pending(names.kept, slice->tenant, st);
    names_close(&names);
    return ok;
}
