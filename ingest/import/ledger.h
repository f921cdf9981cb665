/* Which rows of the source the store has. A row's key is its time, and its labels without the
 * hidden ones. Both sides may have several rows of a key. If the source has more than the store,
 * the difference is lacking, and is made up from the rows whose ID is not in the store. So it does
 * not matter in which of Pyroscope's objects a row lies, nor whether an agent sent it to both.
 *
 * For one tenant, and one thread at a time. {0} is empty. */
#ifndef IMPORT_LEDGER_H
#define IMPORT_LEDGER_H
#include "ingest/import/terms.h"
#include "pkg/base/hashindex.h"

/* A row, as either side tells of it. */
struct sighting {
    struct hash128 series; /* from pyroscope_series_key */
    struct hash128 id;
    int64_t time, value;
    uint32_t type; /* the caller's number for its profile type */
};

struct ledger_key {
    wide total, stored_total;
    struct hash128 series;
    int64_t time;
    uint32_t type;
    uint32_t rows;   /* in the source */
    uint32_t same;   /* in the store, with the ID of one of those */
    uint32_t others; /* in the store, with another */
    uint32_t used;   /* of the others, those that stand for a row of the source */
};

struct ledger_row {
    /* The row's own ID, unless an earlier row of its key has the same. It then gets a derived one,
     * as the store would take it for a retry. */
    struct hash128 id;
    uint32_t key;
    uint32_t repeats; /* later rows that came with its key and ID */
    bool is_stored;
};

enum { LEDGER_BYTES_PER_ROW = 280 }; /* at most, with its sighting */

struct ledger {
    VEC(struct ledger_key) keys;
    VEC(struct ledger_row) rows; /* in the order in which they were added */
    struct hashindex key_index, row_index;
};

/* These three come in this order: the source's rows, the store's, and the verdict, which sets
 * `is_stored`. Nothing is kept of a stored row whose key the source has not. */
bool ledger_add(struct ledger *ledger, const struct sighting *row, struct status *st);
void ledger_add_stored(struct ledger *ledger, const struct sighting *row);
void ledger_settle(struct ledger *ledger);

/* Adds the key's rows to the totals. Retention keeps nothing before `horizon`. */
void ledger_count(const struct ledger_key *key, int64_t horizon, struct import_totals *totals);

void ledger_release(struct ledger *ledger);
#endif
