/* objects.list, a page at a time. */
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/listing.h"
#include "pkg/bucket/gcs/parts.h"
#include "pkg/codec/percent.h"

static bool on_value(void *arg, const char *name, struct str text, struct status *st) {
    struct cloud_listing *listing = arg;
    if (strcmp(name, "items.name") == 0)
        buf_str(&listing->key, text);
    else if (strcmp(name, "items.size") == 0)
        listing->has_size = str_to_u64(text, &listing->entry.size);
    else if (strcmp(name, "items.updated") == 0)
        cloud_listing_set_time(listing, text);
    else if (strcmp(name, "items") == 0)
        return cloud_listing_take_object(listing, st);
    else if (strcmp(name, "prefixes") == 0)
        return cloud_listing_take_folder(listing, text, st);
    else if (strcmp(name, "nextPageToken") == 0)
        buf_str(&listing->token, text);
    return true;
}

/* An empty listing has nothing but its kind, without which any object would pass for one. */
static enum cloud_outcome judge_page(void *arg, const struct cloud_reply *reply,
                                     struct status *st) {
    char kind[32] = "";
    (void)arg;
    if (!cloud_json_find(reply->body, st, CLOUD_FIELD("kind", kind)))
        return st->code == STATUS_RESOURCE_EXHAUSTED ? CLOUD_FAILED : CLOUD_RETRY;
    if (strcmp(kind, "storage#objects") == 0)
        return CLOUD_DONE;
    status_set(st, STATUS_UNAVAILABLE, "the reply is not a list of objects");
    return CLOUD_RETRY;
}

static void write_query(const struct cloud_listing *listing, struct str token, struct buf *query) {
    const struct bucket_listing *wanted = listing->wanted;
    cloud_add_parameter(query, "delimiter", wanted->folders ? STR("/") : STR(""));
    cloud_add_parameter(query, "fields",
                        STR("kind,nextPageToken,prefixes,items(name,size,updated)"));
    cloud_add_parameter(query, "pageToken", token);
    cloud_add_parameter(query, "prefix", buf_view(&listing->prefix));
    cloud_add_parameter(query, "prettyPrint", STR("false"));
    if (wanted->after[0]) {
        buf_text(query, "&startOffset=");
        percent_encode(query, str_from(listing->cloud->place.prefix));
        percent_encode(query, str_from(wanted->after));
    }
}

static bool read_page(struct cloud_listing *listing, struct str token, struct status *st) {
    struct buf query = {0}, page = {0};
    write_query(listing, token, &query);
    struct cloud_request request = {.out = &page, .judge = judge_page};
    bool ok = cloud_listing_send(listing, &query, &request, st) &&
              cloud_json_read(buf_view(&page), on_value, listing, st);
    listing->is_last = !listing->token.len;
    buf_release(&query);
    buf_release(&page);
    return ok;
}

bool gcs_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st) {
    return cloud_list(&(struct cloud_listing){.cloud = cloud, .wanted = wanted}, read_page, st);
}
