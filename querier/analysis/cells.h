/* The sums of a roster's cells, by column, from one scan. They are whole numbers, and so the same
 * however the work is shared among threads and peers. */
#ifndef ANALYSIS_CELLS_H
#define ANALYSIS_CELLS_H
#include "querier/analysis/layout.h"
#include "querier/analysis/roster.h"

/* The roster has at most so many, and no pools. */
enum { CELLS_MOST = 4096 };

/* The columns of each cell in turn. The selection's total is known to fit. Release with mem_free.
 */
uint64_t *cells_read(const struct reader *reader, const struct selection *selection,
                     const struct roster *roster, const struct layout *layout, struct status *st);

/* The sums of those slices on this machine, for the peer that sent the question. */
bool cells_share(const struct slices *slices, const struct scan *scan, struct str question,
                 struct buf *out, struct status *st);
#endif
