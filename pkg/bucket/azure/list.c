/* List Blobs, a page at a time. It cannot start after a key, so the keys before that are dropped.
 */
#include <stdio.h>

#include "pkg/bucket/azure/parts.h"
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/listing.h"
#include "pkg/codec/when.h"

/* Azure may look for this long before it sends a page, as it does past many deleted blobs. */
#define SEARCH_TIME (30 * CLOCK_SECOND)

struct listing {
    struct cloud_listing pages;
    bool is_folder; /* an account with a hierarchical namespace lists its folders as blobs */
};

static void set_time(struct cloud_listing *pages, struct str text) {
    char date[64];
    (void)snprintf(date, sizeof date, "%.*s", STR_ARG(text));
    time_t seconds = curl_getdate(date, NULL);
    pages->has_time = seconds != -1;
    pages->entry.modified = when_scale(seconds, CLOCK_SECOND);
}

static bool end_entry(struct listing *listing, bool is_prefix, struct status *st) {
    struct cloud_listing *pages = &listing->pages;
    if (!is_prefix && !listing->is_folder)
        return cloud_listing_take_object(pages, st);
    bool ok = buf_ok(&pages->key, st) &&
              (!is_prefix || cloud_listing_take_folder(pages, buf_view(&pages->key), st));
    cloud_listing_skip_object(pages);
    listing->is_folder = false;
    return ok;
}

static bool on_element(void *arg, const char *name, struct str text, struct status *st) {
    struct listing *listing = arg;
    struct cloud_listing *pages = &listing->pages;
    if (strcmp(name, "Name") == 0)
        azure_add_key(text, &pages->key);
    else if (strcmp(name, "Content-Length") == 0)
        pages->has_size = str_to_u64(text, &pages->entry.size);
    else if (strcmp(name, "Last-Modified") == 0)
        set_time(pages, text);
    else if (strcmp(name, "ResourceType") == 0)
        listing->is_folder = str_is(text, "directory");
    else if (strcmp(name, "Blob") == 0 || strcmp(name, "BlobPrefix") == 0)
        return end_entry(listing, strcmp(name, "BlobPrefix") == 0, st);
    else if (strcmp(name, "NextMarker") == 0)
        buf_str(&pages->token, text);
    return true;
}

static bool read_page(struct cloud_listing *pages, struct str token, struct status *st) {
    struct buf prefix = {0}, query = {0}, page = {0};
    azure_add_name(pages->cloud, buf_view(&pages->prefix), &prefix);
    cloud_add_parameter(&query, "comp", STR("list"));
    cloud_add_parameter(&query, "delimiter", pages->wanted->folders ? STR("/") : STR(""));
    cloud_add_parameter(&query, "marker", token);
    cloud_add_parameter(&query, "prefix", buf_view(&prefix));
    cloud_add_parameter(&query, "restype", STR("container"));
    struct cloud_request request = {
        .out = &page, .root = "EnumerationResults", .extra_time = SEARCH_TIME};
    bool ok = buf_ok(&prefix, st) && cloud_listing_send(pages, &query, &request, st) &&
              cloud_xml_read(buf_view(&page), request.root, on_element, pages, st);
    pages->is_last = !pages->token.len;
    buf_release(&prefix);
    buf_release(&query);
    buf_release(&page);
    return ok;
}

bool azure_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st) {
    struct listing listing = {.pages = {.cloud = cloud, .wanted = wanted}};
    return cloud_list(&listing.pages, read_page, st);
}
