#include "ingest/scrape/target.h"

#include "ingest/scrape/kind.h"
#include "pkg/rpc/tenant.h"

#define SPACES " \t\r\n"

static bool refuse(const char *cause, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "%s", cause);
}

static struct str label_of(const struct target *target, const char *name) {
    return labels_get((struct labels){target->name.labels.at, target->name.labels.len},
                      str_from(name));
}

/* At the first = that is outside the braces. */
static bool split(struct str text, struct str *name, struct str *url) {
    struct str rest = text;
    (void)str_take_run(&rest, "{=", false);
    if (str_has_prefix(rest, STR("{"))) {
        (void)str_take_run(&rest, "}", false);
        rest = str_slice(rest, 1, rest.len);
    }
    *name = str_slice(text, 0, text.len - rest.len);
    *url = str_slice(rest, 1, rest.len);
    return str_has_prefix(rest, STR("=")) && !str_contains(*name, STR("://"));
}

static bool read_tenant(struct str *name, bool multi_tenant, struct str *out, struct status *st) {
    struct str rest = *name;
    *out = str_take_run(&rest, ":{", false);
    if (!str_has_prefix(rest, STR(":"))) {
        *out = STR(DEFAULT_TENANT);
        return !multi_tenant || refuse("with --multi-tenant, write TENANT:NAME=URL", st);
    }
    *name = str_slice(rest, 1, rest.len);
    if (!multi_tenant)
        return refuse("TENANT:NAME=URL needs --multi-tenant", st);
    return tenant_check(*out, st) || refuse("the tenant is not a valid ID", st);
}

static bool read_name(struct str text, struct target *out, struct status *st) {
    if (!app_name_parse(text, &out->name, st))
        return refuse("the name must be letters, digits and any of " APP_NAME_PUNCTUATION
                      ", and may be followed by "
                      "{LABEL=VALUE,...}",
                      st);
    return !label_of(out, LABEL_SERVICE).len || refuse("the name is the " LABEL_SERVICE, st);
}

static bool read_scheme(struct target *target, struct status *st) {
    struct str *scheme = &target->url.scheme;
    target->is_dns = str_is(*scheme, "dns") || str_is(*scheme, "dns+https");
    if (target->is_dns)
        *scheme = str_is(*scheme, "dns") ? STR("http") : STR("https");
    if (target->is_dns && label_of(target, LABEL_INSTANCE).len)
        return refuse("with dns://, each address is the label " LABEL_INSTANCE, st);
    return fetch_url_is_web(&target->url) ||
           refuse("the URL must begin with http://, https://, dns:// or dns+https://", st);
}

static bool check_query(struct str query, struct status *st) {
    for (struct str parameter; query.len;) {
        (void)str_cut(query, '&', &parameter, &query);
        if (str_has_prefix(parameter, STR("seconds=")) || str_has_prefix(parameter, STR("debug=")))
            return refuse("the URL cannot set seconds or debug", st);
    }
    return true;
}

static bool read_url(struct str text, struct target *out, struct status *st) {
    struct fetch_url *url = &out->url;
    enum scrape_kind kind;
    if (!fetch_url_parse(text, url, st) || !read_scheme(out, st) || !check_query(url->query, st))
        return false;
    url->path = str_trim_end(url->path, '/');
    if (!url->path.len)
        url->path = STR(TARGET_USUAL_PATH);
    return !kind_of_path(url->path, &kind) ||
           refuse("the URL must be that of the profiles' folder, such as " TARGET_USUAL_PATH
                  "; --scrape-profiles chooses among them",
                  st);
}

static bool are_alike(const struct target *a, const struct target *b) {
    return str_equal(a->tenant, b->tenant) && str_equal(a->name.app, b->name.app) &&
           str_equal_ignoring_case(a->url.host, b->url.host) && a->url.port == b->url.port &&
           str_equal(a->url.path, b->url.path);
}

static bool add_one(struct targets *targets, struct str text, bool multi_tenant,
                    struct status *st) {
    if (!vec_resize(targets, targets->len + 1, st))
        return false;
    struct target *target = &targets->at[targets->len - 1];
    struct str name, url;
    if (!split(text, &name, &url))
        return refuse("write NAME=URL", st);
    if (!read_tenant(&name, multi_tenant, &target->tenant, st) || !read_name(name, target, st) ||
        !read_url(url, target, st))
        return false;
    for (const struct target *other = targets->at; other < target; other++)
        if (are_alike(other, target))
            return refuse("it is given twice", st);
    return true;
}

bool targets_add(struct targets *targets, struct str text, bool multi_tenant, struct status *st) {
    do {
        (void)str_take_run(&text, SPACES, true);
        if (!add_one(targets, str_take_run(&text, SPACES, false), multi_tenant, st))
            return status_wrap(st, "target %zu", targets->len);
    } while (str_trim(text).len);
    return true;
}

void targets_release(struct targets *targets) {
    for (size_t i = 0; i < targets->len; i++)
        app_name_release(&targets->at[i].name);
    vec_release(targets);
}
