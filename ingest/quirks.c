#include "ingest/quirks.h"

#include "ingest/names.h"
#include "pkg/format/common/input.h"
#include "pkg/format/pprof/pprof.h"

void quirks_config_type(char *type, struct quirks_sender *sender) {
    sender->has_dotnet_config |= strcmp(type, "inuse-space") == 0;
    for (char *dash = type; (dash = strchr(dash, '-'));)
        *dash = '_';
}

static bool prefix_files(struct profile *profile, bool relative_only, size_t limit,
                         struct status *st) {
    struct buf name = {0};
    size_t total = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < profile->functions.len; i++) {
        struct function *function = &profile->functions.at[i];
        struct str file = profile_str(profile, function->file);
        if (relative_only && str_has_prefix(file, STR("/")))
            continue;
        name.len = 0;
        buf_str(&name, file);
        buf_byte(&name, ' ');
        buf_str(&name, profile_str(profile, function->name));
        total += name.len;
        if (!buf_ok(&name, st))
            ok = false;
        else if (limit && total > limit)
            ok = input_too_large(limit, st);
        else
            ok = profile_add_string(profile, buf_view(&name), &function->name, st);
    }
    buf_release(&name);
    return ok;
}

bool quirks_repair_pprof(const struct quirks_sender *sender, size_t max_bytes,
                         struct profile *profile, struct status *st) {
    struct str spy = sender->spy;
    bool python = str_is(spy, "pyspy");
    if (python || str_is(spy, "rbspy") || str_is(spy, "scripting"))
        return prefix_files(profile, python, max_bytes, st);
    if (str_is(spy, "dotnetspy") || (str_is(spy, "unknown") && sender->has_dotnet_config))
        return ingest_spell_types(&format_pprof, profile, st);
    return true;
}

bool quirks_is_span_copy(struct labels labels) {
    return labels_get(labels, STR("profile_id")).len > 0;
}

bool quirks_rename(struct labels labels, struct str *name) {
    const struct str prefix = STR("godeltaprof_");
    struct str sent = labels_get(labels, STR(LABEL_NAME));
    if (str_has_prefix(sent, prefix))
        *name = str_slice(sent, prefix.len, sent.len);
    else if (str_is(sent, "wall") && str_is(labels_get(labels, STR("__type__")), "cpu"))
        *name = STR("process_cpu");
    else
        return false;
    return true;
}
