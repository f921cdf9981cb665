#include "querier/graph/unnamed.h"

#include "pkg/model/address.h"

void unnamed_add_file(struct unnamed *u, struct str name) {
    size_t len = name.len < UNNAMED_NAME_SIZE ? name.len : UNNAMED_NAME_SIZE - 1;
    while (len && len < name.len && (name.ptr[len] & 0xc0) == 0x80)
        len--;
    name.len = len;
    uint32_t at = 0;
    while (at < u->file_count && str_compare(str_from(u->files[at]), name) < 0)
        at++;
    if (!len || at == UNNAMED_MAX_FILES || (at < u->file_count && str_is(name, u->files[at])))
        return;
    u->file_count += u->file_count < UNNAMED_MAX_FILES;
    memmove(u->files + at + 1, u->files + at, (u->file_count - at - 1) * sizeof *u->files);
    memcpy(u->files[at], name.ptr, len);
    u->files[at][len] = '\0';
}

bool unnamed_add(struct unnamed *out, const struct unnamed *more, struct status *st) {
    for (uint32_t i = 0; i < more->file_count; i++)
        unnamed_add_file(out, str_from(more->files[i]));
    return tree_add_value(&out->value, more->value, st);
}

/* Stacks as a prefix tree of items, with the file of each item that is an address. */
struct stacks {
    uint32_t count;
    const uint32_t *parent, *item;
    const int64_t *value;
    struct str *files;
};

static bool count_stacks(struct unnamed *out, struct stacks s, struct status *st) {
    enum { BELOW_ADDRESS = 1, HAS_VALUE = 2 };
    uint8_t *marks = mem_array(s.count, 1, st);
    if (!marks)
        return false;
    int64_t value = 0;
    for (uint32_t i = 1; i < s.count; i++) {
        marks[i] = marks[s.parent[i]] || s.files[s.item[i]].len ? BELOW_ADDRESS : 0;
        value += marks[i] ? s.value[i] : 0;
    }
    for (uint32_t i = s.count; i-- > 1;) {
        if (!s.value[i] && !(marks[i] & HAS_VALUE))
            continue;
        marks[s.parent[i]] |= HAS_VALUE;
        if (s.files[s.item[i]].len)
            unnamed_add_file(out, s.files[s.item[i]]);
        s.files[s.item[i]].len = 0;
    }
    mem_free(marks);
    return tree_add_value(&out->value, value, st);
}

static bool note_file(struct stacks *s, size_t item, size_t items, struct str file,
                      struct status *st) {
    if (!file.len)
        return true;
    if (!s->files && !(s->files = mem_array(items, sizeof *s->files, st)))
        return false;
    s->files[item] = file;
    return true;
}

bool unnamed_of_tree(struct unnamed *out, const struct tree *tree, struct status *st) {
    struct stacks s = {tree->count, tree->parent, tree->frame, tree->self, NULL};
    bool ok = true;
    for (uint32_t i = 0; ok && tree->has_addresses && i < tree->frame_count; i++)
        ok = note_file(&s, i, tree->frame_count, address_file_in(tree->frames[i].name), st);
    ok = ok && (!s.files || count_stacks(out, s, st));
    mem_free(s.files);
    return ok;
}

static struct str file_of(const struct profile *profile, const struct location *location) {
    if (!location->line_count)
        return address_base_name(
            profile_str(profile, profile->mappings.at[location->mapping].file));
    uint64_t function = profile->lines.at[location->first_line].function;
    return address_file_in(profile_str(profile, profile->functions.at[function].name));
}

bool unnamed_of_profile(struct unnamed *out, const struct merged_profile *merged,
                        struct status *st) {
    const struct profile *profile = merged->profile;
    const struct stack_tree *stacks = &merged->stacks;
    struct stacks s = {stacks->count, stacks->parent, stacks->location, stacks->value, NULL};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->locations.len; i++)
        ok = note_file(&s, i, profile->locations.len, file_of(profile, &profile->locations.at[i]),
                       st);
    ok = ok && (!s.files || count_stacks(out, s, st));
    mem_free(s.files);
    return ok;
}
