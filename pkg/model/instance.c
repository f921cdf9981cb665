#include "pkg/model/instance.h"

static struct hash128 key_with(struct hash128 key, struct label label) {
    struct hash128 parts[] = {key, hash_digest(label.name), hash_digest(label.value)};
    return hash_digest(str_bytes(parts, sizeof parts));
}

void instance_list_labels(struct labels labels, struct labels common, struct str except,
                          struct buf *out) {
    out->len = 0;
    for (size_t i = 0, at = 0; i < labels.len; i++) {
        struct str name = labels.at[i].name;
        while (at < common.len && str_compare(common.at[at].name, name) < 0)
            at++;
        if ((at < common.len && str_equal(common.at[at].name, name)) || str_equal(name, except))
            continue;
        buf_text(out, out->len ? "\n" : "");
        buf_str(out, name);
    }
}

bool instance_lists_label(struct str sample_labels, struct str name) {
    for (struct str rest = sample_labels, listed; rest.len;) {
        (void)str_cut(rest, '\n', &listed, &rest);
        if (str_equal(listed, name))
            return true;
    }
    return false;
}

struct hash128 instance_key(struct str tenant, struct labels labels) {
    struct str sample_labels = labels_get(labels, STR(LABEL_SAMPLE_LABELS));
    struct hash128 key = hash_digest(tenant);
    for (size_t i = 0; i < labels.len; i++)
        if (!str_is(labels.at[i].name, LABEL_SAMPLE_LABELS) &&
            !instance_lists_label(sample_labels, labels.at[i].name))
            key = key_with(key, labels.at[i]);
    return key;
}

struct hash128 instance_series_key(struct str tenant, struct labels labels) {
    struct hash128 key = hash_digest(tenant);
    for (size_t i = 0; i < labels.len; i++)
        key = key_with(key, labels.at[i]);
    return key;
}

bool instance_is_better_witness(struct instance_witness a, struct instance_witness b) {
    if (a.is_own != b.is_own)
        return a.is_own;
    if (a.rows != b.rows)
        return a.rows > b.rows;
    return memcmp(&a.series_key, &b.series_key, sizeof a.series_key) < 0;
}
