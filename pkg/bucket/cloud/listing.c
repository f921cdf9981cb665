#include "pkg/bucket/cloud/listing.h"

#include "pkg/codec/when.h"

bool cloud_listing_send(struct cloud_listing *listing, struct buf *query,
                        struct cloud_request *request, struct status *st) {
    request->method = "GET";
    request->query = buf_terminated(query);
    return buf_ok(query, st) && cloud_send(listing->cloud, request, st);
}

void cloud_listing_set_time(struct cloud_listing *listing, struct str rfc3339) {
    struct status ignored;
    listing->has_time = rfc3339.len >= strlen("2009-10-12T17:50:30Z") && rfc3339.ptr[10] == 'T' &&
                        when_parse(rfc3339, 0, &listing->entry.modified, &ignored);
}

void cloud_listing_skip_object(struct cloud_listing *listing) {
    listing->has_size = listing->has_time = false;
    listing->key.len = 0;
}

bool cloud_listing_take_object(struct cloud_listing *listing, struct status *st) {
    const struct bucket_listing *wanted = listing->wanted;
    const char *key = buf_terminated(&listing->key);
    struct str full = buf_view(&listing->key);
    if (!buf_ok(&listing->key, st))
        return false;
    if (!listing->has_size || !listing->has_time || !full.len ||
        !str_has_prefix(full, buf_view(&listing->prefix)))
        return status_fail(st, STATUS_UNAVAILABLE, "%s listed an object with no key, size or time",
                           listing->cloud->kind->name);
    cloud_listing_skip_object(listing);
    size_t own = strlen(listing->cloud->place.prefix);
    listing->entry.key = key + own;
    /* Others are not ours, like the markers that consoles make for folders. */
    if (wanted->folders || !bucket_key_is_valid(str_slice(full, own, full.len)))
        return true;
    return strcmp(listing->entry.key, wanted->after) <= 0 ||
           wanted->visit(wanted->arg, &listing->entry, st);
}

bool cloud_listing_take_folder(const struct cloud_listing *listing, struct str folder,
                               struct status *st) {
    if (!listing->wanted->folders || folder.len <= listing->prefix.len ||
        !str_has_prefix(folder, buf_view(&listing->prefix)) || !str_has_suffix(folder, STR("/")))
        return true;
    struct str name = str_slice(folder, strlen(listing->cloud->place.prefix), folder.len - 1);
    if (!bucket_key_is_valid(name))
        return true;
    char key[BUCKET_MAX_KEY + 2] = {0};
    memcpy(key, name.ptr, name.len + 1);
    return listing->wanted->visit(listing->wanted->arg, &(struct bucket_entry){.key = key}, st);
}

bool cloud_listing_fail_cut_short(const struct cloud_listing *listing, struct status *st) {
    return status_fail(st, STATUS_UNAVAILABLE, "%s cut the listing short with no way to go on",
                       listing->cloud->kind->name);
}

/* `used` is the token that asked for the page. */
static bool end_page(const struct cloud_listing *listing, struct str used, struct status *st) {
    bool has_new_token = listing->token.len && !str_equal(used, buf_view(&listing->token));
    return listing->is_last || listing->needs_no_token || has_new_token ||
           cloud_listing_fail_cut_short(listing, st);
}

bool cloud_list(struct cloud_listing *listing, cloud_page_reader *read_page, struct status *st) {
    buf_printf(&listing->prefix, "%s%s", listing->cloud->place.prefix, listing->wanted->prefix);
    bool ok = buf_ok(&listing->prefix, st);
    while (ok && !listing->is_last) {
        struct buf token = listing->token;
        listing->token = (struct buf){0};
        ok = read_page(listing, buf_view(&token), st) && buf_ok(&listing->token, st) &&
             end_page(listing, buf_view(&token), st);
        buf_release(&token);
    }
    buf_release(&listing->prefix);
    buf_release(&listing->token);
    buf_release(&listing->key);
    return ok;
}
