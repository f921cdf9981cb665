#include "ingest/routes/name.h"

#include "pkg/base/intern.h"

static bool check_word(const char *what, struct str word, const char *punctuation,
                       struct status *st) {
    if (!word.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s is missing", what);
    if (!str_is_word(word, punctuation))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "%s \"%.*s\" may hold only letters, digits and any of %s", what,
                           STR_ARG(word), punctuation);
    return true;
}

/* `names` numbers the labels, of which the last of a name wins. */
static bool add_label(struct app_name *out, struct strtab *names, struct label label,
                      struct status *st) {
    if (!check_word("the label name", label.name, "_.", st))
        return false;
    if (str_is(label.name, LABEL_NAME))
        out->app = label.value;
    if (str_has_prefix(label.name, STR("__")) && !str_is(label.name, LABEL_SESSION))
        return true;
    uint32_t index;
    if (!strtab_intern(names, label.name, &index, st) || !vec_resize(&out->labels, names->len, st))
        return false;
    out->labels.at[index] = label;
    return true;
}

bool app_name_parse(struct str text, struct app_name *out, struct status *st) {
    struct str pairs, after, name, value;
    str_cut(text, '{', &out->app, &pairs);
    out->app = str_trim(out->app);
    (void)str_cut(pairs, '}', &pairs, &after);
    struct strtab names = {0};
    bool ok = true;
    while (ok && str_cut(pairs, '=', &name, &pairs)) {
        (void)str_cut(pairs, ',', &value, &pairs);
        ok = add_label(out, &names, (struct label){str_trim(name), str_trim(value)}, st);
    }
    strtab_release(&names);
    if (!ok || !check_word("the application", out->app, APP_NAME_PUNCTUATION, st))
        return status_wrap(st, "parameter name");
    return true;
}

void app_name_release(struct app_name *name) {
    vec_release(&name->labels);
}
