/* Built from libyaml's events. Its own loader takes time quadratic in the depth and in the anchors,
 * and lets a node hold itself. */
#include "pkg/codec/yaml_tree.h"

#include <assert.h>
#include <yaml.h>

#include "pkg/base/intern.h"

enum { MOST_DEPTH = 16, MOST_MERGED = 1 << 20 };
#define NO_BREAK_SPACE STR("\xc2\xa0")

struct entries {
    VEC_OF(struct yaml_entry);
};

/* A list or a map whose end is yet to come. */
struct open_node {
    struct yaml_tree *node;
    struct str anchor;
    struct entries entries;
    const struct yaml_tree *key; /* that waits for its value */
};

struct reader {
    struct str text;
    struct arena *arena;
    struct open_node open[MOST_DEPTH];
    size_t depth, merged;
    struct strtab anchors;
    VEC(const struct yaml_tree *) anchored;
    const struct yaml_tree *root;
};

static size_t line_at(struct str text, size_t offset) {
    return 1 + str_count(str_slice(text, 0, offset), '\n');
}

static bool is_indented_by_tab(struct str text, size_t line) {
    struct str skipped;
    while (--line)
        (void)str_cut(text, '\n', &skipped, &text);
    return str_contains(str_take_run(&text, " \t", true), STR("\t"));
}

/* Text that is pasted from a web page has them, and they cannot be seen. */
static bool refuse_no_break_space(const struct yaml_tree *place, struct status *st) {
    return yaml_fail(place, st, "it has a no-break space (U+00A0); use a plain one");
}

static bool explain(const yaml_parser_t *parser, struct str text, struct status *st) {
    if (parser->error == YAML_MEMORY_ERROR)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory");
    struct yaml_tree place = {.line = parser->problem_mark.line + 1};
    if (parser->error == YAML_READER_ERROR) {
        place.line = line_at(text, parser->problem_offset);
        return yaml_fail(&place, st, "%s; save the file as UTF-8 text", parser->problem);
    }
    if (is_indented_by_tab(text, place.line))
        return yaml_fail(&place, st, "it is indented with a tab, and YAML takes only spaces");
    size_t space = str_find(text, NO_BREAK_SPACE);
    struct yaml_tree before = {.line = line_at(text, space)};
    if (space != STR_NONE && (before.line == place.line || before.line + 1 == place.line))
        return refuse_no_break_space(&before, st);
    if (!parser->context)
        return yaml_fail(&place, st, "bad YAML: %s", parser->problem);
    return yaml_fail(&place, st, "bad YAML: %s, %s from line %zu", parser->problem, parser->context,
                     parser->context_mark.line + 1);
}

static bool attach(struct reader *r, const struct yaml_tree *node, struct status *st) {
    if (!r->depth) {
        if (node->kind != YAML_NOTHING && r->root->kind != YAML_NOTHING)
            return yaml_fail(node, st, "a second document begins, and there may be only one");
        r->root = node->kind == YAML_NOTHING ? r->root : node;
        return true;
    }
    struct open_node *parent = &r->open[r->depth - 1];
    if (parent->node->kind == YAML_MAP && !parent->key) {
        parent->key = node;
        return node->text.len || yaml_fail(node, st, "a key must be a name");
    }
    struct yaml_entry entry = {parent->key, node};
    parent->key = NULL;
    return vec_push(&parent->entries, entry, st);
}

static bool complete(struct reader *r, const struct yaml_tree *node, struct str anchor,
                     struct status *st) {
    uint32_t id;
    if (anchor.len) {
        if (!strtab_intern(&r->anchors, anchor, &id, st) ||
            !vec_resize(&r->anchored, r->anchors.len, st))
            return false;
        r->anchored.at[id] = node;
    }
    return attach(r, node, st);
}

static struct yaml_tree *new_node(struct reader *r, const yaml_event_t *event, enum yaml_kind kind,
                                  struct status *st) {
    struct yaml_tree *node = arena_new(r->arena, struct yaml_tree, st);
    if (node)
        *node = (struct yaml_tree){kind, .line = event->start_mark.line + 1};
    return node;
}

static bool is_null(struct str text) {
    return !text.len || str_is(text, "~") || str_equal_ignoring_case(text, STR("null"));
}

static bool take_scalar(struct reader *r, const yaml_event_t *event, struct status *st) {
    struct str text = str_bytes(event->data.scalar.value, event->data.scalar.length);
    const struct open_node *parent = r->depth ? &r->open[r->depth - 1] : NULL;
    bool is_key = parent && parent->node->kind == YAML_MAP && !parent->key;
    bool is_nothing =
        !is_key && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && is_null(text);
    struct yaml_tree *node = new_node(r, event, is_nothing ? YAML_NOTHING : YAML_TEXT, st);
    if (node && str_contains(text, NO_BREAK_SPACE))
        return refuse_no_break_space(node, st);
    return node && arena_str(r->arena, is_nothing ? STR("") : text, &node->text, st) &&
           complete(r, node, str_from((const char *)event->data.scalar.anchor), st);
}

static bool take_alias(struct reader *r, const yaml_event_t *event, struct status *st) {
    struct str name = str_from((const char *)event->data.alias.anchor);
    struct yaml_tree place = {.line = event->start_mark.line + 1};
    uint32_t id;
    if (!r->anchored.at || !strtab_find(&r->anchors, name, &id))
        return yaml_fail(&place, st,
                         "*%.*s has no anchor that ends before it; to mean text, quote it",
                         STR_ARG(name));
    return attach(r, r->anchored.at[id], st);
}

static bool begin_node(struct reader *r, const yaml_event_t *event, enum yaml_kind kind,
                       const yaml_char_t *anchor, struct status *st) {
    struct yaml_tree *node = new_node(r, event, kind, st);
    if (!node)
        return false;
    if (r->depth == MOST_DEPTH)
        return yaml_fail(node, st, "it is nested more than %d deep", MOST_DEPTH);
    struct open_node *open = &r->open[r->depth++];
    open->node = node;
    open->entries.len = 0;
    return arena_str(r->arena, str_from((const char *)anchor), &open->anchor, st);
}

/* Appends those entries of `from` whose keys are new. */
static bool merge_map(struct reader *r, const struct yaml_tree *from, struct strtab *keys,
                      struct entries *entries, struct status *st) {
    if (from->kind != YAML_MAP)
        return yaml_fail(from, st, "<< takes a map, or a list of maps");
    for (size_t i = 0; i < from->len; i++) {
        struct str key = from->at[i].key->text;
        size_t known = keys->len;
        uint32_t id;
        r->merged += 1 + key.len / 64;
        if (!strtab_intern(keys, key, &id, st) ||
            (id == known && !vec_push(entries, from->at[i], st)))
            return false;
    }
    return ++r->merged <= MOST_MERGED ||
           yaml_fail(from, st, "<< copies more than %d keys in all", MOST_MERGED);
}

static bool resolve_keys(struct reader *r, struct entries *entries, struct strtab *keys,
                         struct status *st) {
    size_t merge_at = SIZE_MAX;
    for (size_t i = 0; i < entries->len; i++) {
        const struct yaml_tree *key = entries->at[i].key;
        uint32_t id;
        if (!strtab_intern(keys, key->text, &id, st))
            return false;
        if (id != i)
            return yaml_fail(key, st, "\"%.*s\" is given twice, first on line %zu",
                             STR_ARG(key->text), entries->at[id].key->line);
        merge_at = str_is(key->text, "<<") ? i : merge_at;
    }
    if (merge_at == SIZE_MAX)
        return true;
    const struct yaml_tree *merged = entries->at[merge_at].value;
    memmove(&entries->at[merge_at], &entries->at[merge_at + 1],
            (--entries->len - merge_at) * sizeof *entries->at);
    if (merged->kind != YAML_LIST)
        return merge_map(r, merged, keys, entries, st);
    for (size_t i = 0; i < merged->len; i++)
        if (!merge_map(r, merged->at[i].value, keys, entries, st))
            return false;
    return true;
}

static bool end_node(struct reader *r, struct status *st) {
    assert(r->depth);
    struct open_node *open = &r->open[--r->depth];
    struct strtab keys = {0};
    bool ok = open->node->kind != YAML_MAP || resolve_keys(r, &open->entries, &keys, st);
    strtab_release(&keys);
    struct yaml_entry *at = ok ? arena_array(r->arena, open->entries.len, sizeof *at, st) : NULL;
    if (!at)
        return false;
    for (size_t i = 0; i < open->entries.len; i++)
        at[i] = open->entries.at[i];
    open->node->at = at;
    open->node->len = open->entries.len;
    return complete(r, open->node, open->anchor, st);
}

static bool take_event(struct reader *r, const yaml_event_t *event, struct status *st) {
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return take_scalar(r, event, st);
    case YAML_ALIAS_EVENT:
        return take_alias(r, event, st);
    case YAML_SEQUENCE_START_EVENT:
        return begin_node(r, event, YAML_LIST, event->data.sequence_start.anchor, st);
    case YAML_MAPPING_START_EVENT:
        return begin_node(r, event, YAML_MAP, event->data.mapping_start.anchor, st);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return end_node(r, st);
    default:
        return true;
    }
}

static bool read_events(struct reader *r, yaml_parser_t *parser, struct status *st) {
    bool ok = true;
    for (bool has_ended = false; ok && !has_ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return explain(parser, r->text, st);
        has_ended = event.type == YAML_STREAM_END_EVENT;
        ok = take_event(r, &event, st);
        yaml_event_delete(&event);
    }
    return ok;
}

const struct yaml_tree *yaml_tree_read(struct str text, struct arena *arena, struct status *st) {
    static const struct yaml_tree nothing = {YAML_NOTHING, .line = 1};
    struct reader r = {.text = text, .arena = arena, .root = &nothing};
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        status_set(st, STATUS_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)(text.ptr ? text.ptr : ""),
                                 text.len);
    bool ok = read_events(&r, &parser, st);
    yaml_parser_delete(&parser);
    for (size_t i = 0; i < MOST_DEPTH; i++)
        vec_release(&r.open[i].entries);
    strtab_release(&r.anchors);
    vec_release(&r.anchored);
    return ok ? r.root : NULL;
}
