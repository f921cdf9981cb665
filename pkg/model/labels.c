#include "pkg/model/labels.h"

#include "pkg/base/vec.h"

struct str labels_get(struct labels labels, struct str name) {
    for (size_t i = 0; i < labels.len; i++)
        if (str_equal(labels.at[i].name, name))
            return labels.at[i].value;
    return STR("");
}

static int compare_pairs(const void *left, const void *right) {
    const struct label *a = left, *b = right;
    int order = str_compare(a->name, b->name);
    return order ? order : str_compare(a->value, b->value);
}

int labels_compare(struct labels a, struct labels b) {
    for (size_t i = 0; i < a.len && i < b.len; i++) {
        int order = compare_pairs(&a.at[i], &b.at[i]);
        if (order)
            return order;
    }
    return COMPARE(a.len, b.len);
}

void labels_sort(struct label *labels, size_t count) {
    vec_sort(labels, count, sizeof *labels, compare_pairs);
}

bool labels_copy(struct labels labels, struct arena *arena, struct labels *out, struct status *st) {
    struct label *copies = arena_array(arena, labels.len, sizeof *copies, st);
    if (!copies)
        return false;
    for (size_t i = 0; i < labels.len; i++)
        if (!arena_str(arena, labels.at[i].name, &copies[i].name, st) ||
            !arena_str(arena, labels.at[i].value, &copies[i].value, st))
            return false;
    *out = (struct labels){copies, labels.len};
    return true;
}
