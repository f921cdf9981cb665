#include "querier/engine/code_version.h"

#include "pkg/codec/json.h"

#define TEXT(literal) \
    { (literal), sizeof(literal) - 1 }

struct label_names code_version_labels(void) {
    static struct str names[] = {TEXT(LABEL_REPOSITORY), TEXT(LABEL_GIT_REF),
                                 TEXT(LABEL_ROOT_PATH)};
    return (struct label_names){names, COUNT_OF(names)};
}

static bool is_json(struct str build_id) {
    static const char *const starts[] = {
        "{\"repository\":", "{\"git_ref\":", "{\"build_id\":", "{\"root_path\":"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (str_has_prefix(build_id, str_from(starts[i])))
            return true;
    return false;
}

static void write_build_id(const void *version, struct str build_id, struct buf *out) {
    struct labels labels = *(const struct labels *)version;
    if (is_json(build_id)) {
        buf_str(out, build_id);
        return;
    }
    const struct label members[] = {
        {STR("repository"), labels_get(labels, STR(LABEL_REPOSITORY))},
        {STR("git_ref"), labels_get(labels, STR(LABEL_GIT_REF))},
        {STR("build_id"), build_id},
        {STR("root_path"), labels_get(labels, STR(LABEL_ROOT_PATH))},
    };
    char before = '{';
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (!members[i].value.len)
            continue;
        buf_printf(out, "%c\"%s\":", before, members[i].name.ptr);
        json_write_string(out, members[i].value);
        before = ',';
    }
    buf_byte(out, '}');
}

struct build_id_rewriter code_version_rewriter(const struct labels *version) {
    return (struct build_id_rewriter){version->len ? write_build_id : NULL, version};
}
