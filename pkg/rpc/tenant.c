#include "pkg/rpc/tenant.h"

#include "pkg/base/vec.h"

bool tenant_check(struct str id, struct status *st) {
    bool ok = id.len <= TENANT_MAX_LENGTH && str_is_word(id, "!-_.*'()") && !str_is(id, ".") &&
              !str_is(id, "..");
    return ok || status_fail(st, STATUS_INVALID_ARGUMENT,
                             "\"%.*s\" is no tenant ID: that is 1 to %d letters, digits and "
                             "!-_.*'(), other than . and ..",
                             STR_ARG(id), TENANT_MAX_LENGTH);
}

static int compare_ids(const void *a, const void *b) {
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

bool tenant_read_list(struct str list, struct arena *arena, const struct str **ids, size_t *count,
                      struct status *st) {
    size_t given = 1;
    for (size_t i = 0; i < list.len; i++)
        given += list.ptr[i] == '|';
    if (given > TENANT_MAX_COUNT)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%zu tenants are named; the limit is %d",
                           given, TENANT_MAX_COUNT);
    struct str *all = arena_array(arena, given, sizeof *all, st);
    if (!all)
        return false;
    for (size_t i = 0; i < given; i++) {
        struct str id;
        (void)str_cut(list, '|', &id, &list);
        if (!tenant_check(id, st) || !arena_str(arena, id, &all[i], st))
            return false;
    }
    vec_sort(all, given, sizeof *all, compare_ids);
    *ids = all;
    *count = 1;
    for (size_t i = 1; i < given; i++)
        if (!str_equal(all[i], all[*count - 1]))
            all[(*count)++] = all[i];
    return true;
}
