/* ListObjectsV2, a page at a time. */
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/listing.h"
#include "pkg/bucket/s3/parts.h"
#include "pkg/codec/percent.h"

/* SeaweedFS up to 4.38 looks at only as many entries of a folder as the page has room for, and
 * silently drops the rest. Folders that deletions have just emptied count as entries, but fill no
 * room. So it is asked for long pages, of which only the start is taken: that is complete unless
 * a folder has more empty ones than the difference. */
enum { SEAWEED_PAGE = 6000, SEAWEED_TRUSTED = 4000 };
#define SEAWEED_TIME (10 * CLOCK_SECOND)

struct listing {
    struct cloud_listing pages;
    bool is_wary;     /* of the ends of pages */
    size_t taken;     /* of this page */
    struct buf start; /* with the bucket's prefix; where a page without a token begins */
};

static bool end_entry(struct listing *listing, struct status *st) {
    struct cloud_listing *pages = &listing->pages;
    listing->taken += listing->is_wary;
    if (listing->taken > SEAWEED_TRUSTED) {
        cloud_listing_skip_object(pages);
        return true;
    }
    if (listing->taken == SEAWEED_TRUSTED) {
        if (str_equal(buf_view(&listing->start), buf_view(&pages->key)))
            return cloud_listing_fail_cut_short(pages, st);
        listing->start.len = 0;
        buf_str(&listing->start, buf_view(&pages->key));
    }
    return cloud_listing_take_object(pages, st);
}

static bool on_element(void *arg, const char *name, struct str text, struct status *st) {
    struct cloud_listing *pages = arg;
    if (strcmp(name, "Key") == 0)
        buf_str(&pages->key, text);
    else if (strcmp(name, "Size") == 0)
        pages->has_size = str_to_u64(text, &pages->entry.size);
    else if (strcmp(name, "LastModified") == 0)
        cloud_listing_set_time(pages, text);
    else if (strcmp(name, "Contents") == 0)
        return end_entry(arg, st);
    else if (strcmp(name, "Prefix") == 0)
        return cloud_listing_take_folder(pages, text, st);
    else if (strcmp(name, "IsTruncated") == 0)
        pages->is_last = str_is(text, "false");
    else if (strcmp(name, "NextContinuationToken") == 0)
        buf_str(&pages->token, text);
    return true;
}

/* SeaweedFS sorts a folder by its name without the slash, and skips it whole if told to start after
 * that name. So ask from a little earlier, where both orders agree; the surplus is dropped. */
static struct str safe_start(const struct bucket_listing *wanted) {
    struct str after = str_from(wanted->after), prefix = str_from(wanted->prefix);
    if (!str_has_prefix(after, prefix))
        return STR("");
    size_t len = prefix.len;
    for (size_t i = len; i < after.len && (uint8_t)after.ptr[i] >= '/'; i++)
        if (after.ptr[i] != '/')
            len = i;
    return str_slice(after, 0, len > prefix.len ? len : 0);
}

static void write_query(const struct listing *listing, struct str token, struct buf *query) {
    cloud_add_parameter(query, "continuation-token", token);
    cloud_add_parameter(query, "delimiter", listing->pages.wanted->folders ? STR("/") : STR(""));
    cloud_add_parameter(query, "list-type", STR("2"));
    if (listing->is_wary)
        buf_printf(query, "&max-keys=%d", SEAWEED_PAGE);
    buf_text(query, "&prefix=");
    percent_encode(query, buf_view(&listing->pages.prefix));
    if (!token.len)
        cloud_add_parameter(query, "start-after", buf_view(&listing->start));
}

static bool read_page(struct cloud_listing *pages, struct str token, struct status *st) {
    struct listing *listing = (struct listing *)pages;
    struct buf query = {0}, page = {0};
    listing->taken = 0;
    write_query(listing, token, &query);
    struct cloud_request request = {.out = &page,
                                    .root = "ListBucketResult",
                                    .extra_time = listing->is_wary ? SEAWEED_TIME : 0};
    bool ok = buf_ok(&listing->start, st) && cloud_listing_send(pages, &query, &request, st) &&
              cloud_xml_read(buf_view(&page), request.root, on_element, listing, st);
    pages->needs_no_token = listing->taken >= SEAWEED_TRUSTED;
    if (pages->needs_no_token) {
        pages->is_last = false;
        pages->token.len = 0;
    }
    buf_release(&query);
    buf_release(&page);
    return ok;
}

bool s3_list(struct cloud *cloud, const struct bucket_listing *wanted, struct status *st) {
    struct listing listing = {.pages = {.cloud = cloud, .wanted = wanted},
                              .is_wary = ((struct s3 *)cloud)->is_seaweed && !wanted->folders};
    struct str start = safe_start(wanted);
    if (start.len)
        buf_printf(&listing.start, "%s%.*s", cloud->place.prefix, (int)start.len, start.ptr);
    bool ok = cloud_list(&listing.pages, read_page, st);
    buf_release(&listing.start);
    return ok;
}
