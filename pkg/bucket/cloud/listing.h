/* A listing, a page at a time. The store asks for a page and reads it; this follows the pages, and
 * hands on what the caller wanted. */
#ifndef BUCKET_CLOUD_LISTING_H
#define BUCKET_CLOUD_LISTING_H
#include "pkg/bucket/cloud/cloud.h"

struct cloud_listing { /* set the first two; it may be the first member of a store's own struct */
    struct cloud *cloud;
    const struct bucket_listing *wanted;
    struct buf prefix; /* with the bucket's own */

    /* What the store has read of the page so far. */
    struct buf key; /* with the bucket's prefix */
    struct bucket_entry entry;
    bool has_size, has_time;
    struct buf token; /* for the next page */
    bool is_last;
    bool needs_no_token; /* the store has another way to go on */
};

/* Asks for the page of `token`, which is empty for the first, and reads it. */
typedef bool cloud_page_reader(struct cloud_listing *listing, struct str token, struct status *st);

bool cloud_list(struct cloud_listing *listing, cloud_page_reader *read_page, struct status *st);

/* Sends a GET of the bucket with `query`, whose failure to grow it reports. */
bool cloud_listing_send(struct cloud_listing *listing, struct buf *query,
                        struct cloud_request *request, struct status *st);

void cloud_listing_set_time(struct cloud_listing *listing, struct str rfc3339);

/* The object whose key, size and time have been read. Either leaves it ready for the next. */
bool cloud_listing_take_object(struct cloud_listing *listing, struct status *st);
void cloud_listing_skip_object(struct cloud_listing *listing);

/* `folder` has the bucket's prefix. The folder that is being listed is passed over. */
bool cloud_listing_take_folder(const struct cloud_listing *listing, struct str folder,
                               struct status *st);

bool cloud_listing_fail_cut_short(const struct cloud_listing *listing, struct status *st);
#endif
