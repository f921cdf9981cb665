/* The series of one partition, numbered in order of first appearance, with an inverted index: from
 * a label name to its values, and from a value to its series. A selector's cost follows the series
 * of its narrowest matcher. {0} is empty. Readers may run side by side; whatever adds runs alone.
 */
#ifndef STORE_ENCODING_SERIES_H
#define STORE_ENCODING_SERIES_H
#include <pthread.h>

#include "pkg/base/cursor.h"
#include "pkg/base/intern.h"
#include "pkg/model/selector.h"

struct series_index {
    struct ids ends; /* of each series' run of postings */
    VEC(struct posting) postings;
    VEC(struct term) terms;
    struct numtab term_keys; /* (name, value) */
    struct ids last_terms;   /* for each string, the last term with that name, plus 1 */
    struct strtab strings;
    struct hashindex by_labels;
};

static inline size_t series_count(const struct series_index *index) {
    return index->ends.len;
}

bool series_intern(struct series_index *index, struct labels labels, uint32_t *id,
                   struct status *st);
bool series_find(const struct series_index *index, struct labels labels, uint32_t *id);

/* Only the array is put in the arena: the strings last as long as the index. */
bool series_labels(const struct series_index *index, uint32_t id, struct arena *arena,
                   struct labels *out, struct status *st);

/* Sets `out` to the series that match, in no set order. */
bool series_select(const struct series_index *index, const struct selector *selector,
                   struct ids *out, struct status *st);

/* The same, with the lock that guards the index held for reading. It lets go of that now and then.
 * A series that is added meanwhile may be among those that it gives, whether it matches or not. */
bool series_select_growing(const struct series_index *index, pthread_rwlock_t *lock,
                           const struct selector *selector, struct ids *out, struct status *st);

/* The series from `first` on: a varint count, then for each a varint count of labels, then for each
 * of those the name and the value, with varint lengths. Decoding passes over those that the index
 * has already. Bad bytes are STATUS_DATA_LOSS. */
void series_encode(const struct series_index *index, size_t first, struct buf *out);
bool series_decode(struct series_index *index, size_t first, struct cursor *in, struct status *st);

size_t series_size(const struct series_index *index);
void series_release(struct series_index *index);
#endif
