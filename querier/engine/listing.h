/* Listing the labels of the series that have a profile in a selection's range. Results are sorted
 * and distinct. They live in the arena, and their strings end in NUL. */
#ifndef ENGINE_LISTING_H
#define ENGINE_LISTING_H
#include "querier/engine/query.h"
#include "querier/engine/read.h"

struct listing_query {
    struct selection selection;
    bool any_name; /* also list labels whose names a selector must quote */
};

struct text_list {
    char **at;
    size_t len;
};

struct labels_list {
    struct labels *at;
    size_t len;
};

bool listing_names(const struct reader *reader, const struct listing_query *query,
                   struct arena *arena, struct text_list *out, struct status *st);
bool listing_values(const struct reader *reader, const struct listing_query *query, struct str name,
                    struct arena *arena, struct text_list *out, struct status *st);

/* The label sets, with only the labels of those names; with no names, whole. */
bool listing_sets(const struct reader *reader, const struct listing_query *query,
                  struct label_names names, struct arena *arena, struct labels_list *out,
                  struct status *st);
#endif
