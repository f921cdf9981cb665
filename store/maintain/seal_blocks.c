#include "store/maintain/seal_blocks.h"

/* The first day after `day` on which they have a row, or -1. */
static int64_t next_day(const struct rewrite_source *sources, size_t count, int64_t day) {
    int64_t next = -1;
    for (size_t s = 0; s < count; s++) {
        for (size_t i = 0; i < sources[s].picked.rows.len; i++) {
            int64_t found = day_of(sources[s].picked.rows.at[i].time);
            if (found > day && (next < 0 || found < next))
                next = found;
        }
    }
    return next;
}

/* Of the sources from `first` up to `end`, which are of one tenant. */
static bool write_block(struct sealing *s, const struct rewrite_source *sources, size_t first,
                        size_t end, int64_t day, struct block_metas *out, struct status *st) {
    struct block_writer writer;
    block_writer_init(&writer, s->bucket, sources[first].partition->slice.tenant, clock_unix(),
                      s->generation);
    bool ok = vec_push(&writer.footer.sources, *s->log, st);
    for (size_t i = first; ok && i < end; i++)
        ok = read_through_reach(&s->through, i, i + 1, st) &&
             rewrite_part(&writer, &(struct rewrite){&sources[i], 1, .day = day}, st);
    if (ok)
        ok = block_writer_finish(&writer, out, st);
    block_writer_release(&writer);
    return ok;
}

bool seal_blocks(struct sealing *s, const struct rewrite_sources *sources, struct block_metas *out,
                 struct status *st) {
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < sources->len; first = end) {
        struct str tenant = sources->at[first].partition->slice.tenant;
        while (end < sources->len && str_equal(tenant, sources->at[end].partition->slice.tenant))
            end++;
        for (int64_t day = s->first_day - 1;
             ok && (day = next_day(&sources->at[first], end - first, day)) >= 0;)
            ok = write_block(s, sources->at, first, end, day, out, st);
    }
    return ok;
}
