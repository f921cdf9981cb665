/* The sums of a roster's cells, by column, from one scan. They are whole numbers, and so the same
 * however the work is shared among threads and peers. */
#ifndef ANALYSIS_CELLS_H
#define ANALYSIS_CELLS_H
#include "querier/analysis/layout.h"
#include "querier/analysis/roster.h"

/* The most cells that a roster may have here. It must not be a pooled one. */
enum { CELLS_MOST = 4096 };

/* Gives the columns of the first cell, then those of the second, and so on. The caller has checked
 * that the selection's total fits 64 bits. Release with mem_free.
 */
uint64_t *cells_read(const struct reader *reader, const struct selection *selection,
                     const struct roster *roster, const struct layout *layout, struct status *st);

/* The sums of those slices on this machine, for the peer that sent the question. */
bool cells_share(const struct slices *slices, const struct scan *scan, struct str question,
                 struct buf *out, struct status *st);
#endif
