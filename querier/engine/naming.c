#include "querier/engine/naming.h"

#include "symdb/resolve.h"

/* The names of one slice, from its cache or, if it has none, made for the occasion. */
struct names {
    const struct slice *slice;
    enum tree_detail detail;
    const struct cancel *cancel;

    struct stack_names *stacks;
    struct cache_pin *pin; /* NULL if `stacks` is ours */
};

static struct stack_names *make_names(const struct names *names, struct status *st) {
    struct symdb_ref symbols = {.is_used_once = true};
    if (!names->slice->ops->symbols(names->slice, &symbols, st))
        return NULL;
    struct stack_names *stacks = stack_names_new(symbols.db, names->detail, names->cancel, st);
    symdb_ref_release(&symbols);
    return stacks;
}

static void destroy_names(void *stacks) {
    stack_names_free(stacks);
}

static bool load_names(void *arg, struct cache_value *out, struct status *st) {
    struct stack_names *stacks = make_names(arg, st);
    if (stacks)
        *out = (struct cache_value){stacks, stack_names_size(stacks), destroy_names, false};
    return stacks != NULL;
}

static struct cache_key key_of(const struct slice *slice, enum tree_detail detail) {
    return (struct cache_key){slice->id.container, slice->id.part, SLICE_CACHE_KIND + detail};
}

unsigned naming_needs(const struct slice *slice, enum tree_detail detail, unsigned needs) {
    struct cache_key key = key_of(slice, detail);
    if (!slice->cache || !cache_has(slice->cache, &key)) /* finding it would wait for its making */
        return needs;
    struct cache_pin *pin;
    const struct stack_names *names = cache_find(slice->cache, &key, &pin);
    bool at_hand = names && names->stack_count >= slice->stack_count;
    cache_unpin(pin);
    return at_hand ? needs & ~(unsigned)NEED_SYMBOLS : needs;
}

static bool names_open(struct names *names, struct status *st) {
    const struct slice *slice = names->slice;
    if (!slice->cache) {
        names->stacks = make_names(names, st);
        return names->stacks != NULL;
    }
    struct cache_key key = key_of(slice, names->detail);
    for (;;) {
        names->stacks = cache_get(slice->cache, &key, load_names, names, &names->pin, st);
        if (!names->stacks)
            return false;
        if (names->stacks->stack_count >= slice->stack_count)
            return true;
        cache_forget(slice->cache, &key);
        cache_unpin(names->pin);
    }
}

static void names_close(struct names *names) {
    if (names->pin)
        cache_unpin(names->pin);
    else
        stack_names_free(names->stacks);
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
                         enum tree_detail detail, const struct cancel *cancel, struct status *st) {
    struct names names = {.slice = slice, .detail = detail, .cancel = cancel};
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
                         const struct cancel *cancel, struct status *st) {
    struct names names = {
        .slice = slice, .detail = view_detail(view, TREE_BY_NAME), .cancel = cancel};
    if (!names_open(&names, st))
        return NULL;
    bool *stacks = NULL;
    const uint32_t *node_of = names.stacks->nodes;
    uint32_t count = slice_stack_count(slice, names.stacks->stack_count);
    bool *nodes = mem_array(names.stacks->shape->count, sizeof *nodes, st);
    if (nodes && view_filter(view, names.stacks->shape, cancel, nodes, st))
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
    struct names names = {.slice = slice, .detail = TREE_BY_NAME, .cancel = scan->cancel};
    if (!names_open(&names, st))
        return false;
    bool ok = use(arg, names.stacks, st);
    names_close(&names);
    return ok;
}
