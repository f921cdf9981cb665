#include "store/block/block_writer.h"

#include "store/encoding/frame.h"
#include "store/encoding/id.h"
#include "store/encoding/keys.h"

enum {
    PAGE_SIZE = 64 * 1024, /* a page is the unit of reading, checking and caching */
    TOTALS_SIZE = 4 * PAGE_SIZE,
    SPOOL_SIZE = 4 << 20,
};

#define TOTALS_PAGE UINT32_MAX /* until its number is known */

void block_writer_init(struct block_writer *writer, struct bucket *bucket, struct str tenant,
                       int64_t created, int64_t generation) {
    struct hash128 id = id_new(generation);
    *writer = (struct block_writer){
        .bucket = bucket,
        .meta = {.id = id, .tenant = tenant, .times = TIME_RANGE_EMPTY, .created = created},
        .footer = {.tenant = tenant, .id = id, .created = created},
    };
}

static void release_part(struct block_writer *writer) {
    block_series_release(&writer->series);
    block_rows_release(&writer->rows);
    vec_release(&writer->ids);
}

void block_writer_release(struct block_writer *writer) {
    release_part(writer);
    bucket_upload_free(writer->upload);
    block_footer_release(&writer->footer);
    arena_release(&writer->services);
    for (int s = 0; s < STREAM_COUNT; s++)
        buf_release(&writer->open_pages[s]);
    for (int s = 0; s < SPOOL_COUNT; s++)
        buf_release(&writer->spools[s].bytes);
}

static bool write_bytes(struct block_writer *writer, struct str bytes, struct status *st) {
    if (!writer->upload && !(writer->upload = bucket_upload_new(
                                 writer->bucket, key_of_block(&writer->meta.id).text, st)))
        return false;
    writer->meta.size += (int64_t)bytes.len;
    return bucket_upload_write(writer->upload, bytes, st);
}

static bool write_extent(struct block_writer *writer, struct str bytes, struct extent *out,
                         struct status *st) {
    if (bytes.len > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a page of a block is over 4 GiB");
    *out = extent_of(writer->meta.size, bytes);
    return write_bytes(writer, bytes, st);
}

static bool close_page(struct block_writer *writer, enum stream stream, struct status *st) {
    struct buf *page = &writer->open_pages[stream];
    struct str bytes = buf_view(page);
    page->len = 0;
    return !bytes.len ||
           write_extent(writer, bytes, &writer->rows.pages.at[writer->open_numbers[stream]], st);
}

static bool open_page(struct block_writer *writer, enum stream stream, size_t room,
                      struct status *st) {
    const struct buf *page = &writer->open_pages[stream];
    if (page->len + room > PAGE_SIZE && !close_page(writer, stream, st))
        return false;
    if (page->len)
        return true;
    writer->open_numbers[stream] = (uint32_t)writer->rows.pages.len;
    return vec_push(&writer->rows.pages, (struct extent){0}, st);
}

bool block_writer_add(struct block_writer *writer, enum stream stream, struct str bytes,
                      struct column *column, struct status *st) {
    if (stream == STREAM_TOTALS && writer->open_pages[stream].len + bytes.len > TOTALS_SIZE)
        stream = STREAM_TYPE_ROLLUPS; /* it is worth a request of its own */
    if (stream != STREAM_TOTALS && !open_page(writer, stream, bytes.len, st))
        return false;
    struct buf *page = &writer->open_pages[stream];
    column->page = stream == STREAM_TOTALS ? TOTALS_PAGE : writer->open_numbers[stream];
    column->offset = (uint32_t)page->len;
    buf_str(page, bytes);
    return buf_ok(page, st);
}

static const enum section spooled_sections[SPOOL_COUNT] = {[SPOOL_SYMBOLS] = SECTION_SYMBOLS,
                                                           [SPOOL_ROWS] = SECTION_ROWS,
                                                           [SPOOL_SERIES] = SECTION_SERIES};

static bool spool_bytes(struct spool *spool, struct str bytes, struct extent *out,
                        struct status *st) {
    *out = extent_of((int64_t)spool->bytes.len, bytes);
    buf_str(&spool->bytes, bytes);
    return buf_ok(&spool->bytes, st);
}

static bool write_spool(struct block_writer *writer, int which, struct status *st) {
    struct spool *spool = &writer->spools[which];
    for (; spool->first_part < writer->footer.parts.len; spool->first_part++) {
        struct block_part *part = &writer->footer.parts.at[spool->first_part];
        part->sections[spooled_sections[which]].offset += writer->meta.size;
        if (which == SPOOL_SYMBOLS && part->totals.size)
            part->totals.offset += writer->meta.size;
    }
    bool ok = write_bytes(writer, buf_view(&spool->bytes), st);
    buf_release(&spool->bytes);
    return ok;
}

static bool put_section(struct block_writer *writer, enum section section, struct str frame,
                        struct block_part *part, struct status *st) {
    for (int s = 0; s < SPOOL_COUNT; s++)
        if (spooled_sections[s] == section)
            return spool_bytes(&writer->spools[s], frame, &part->sections[section], st);
    return write_extent(writer, frame, &part->sections[section], st);
}

/* Takes `plain` over. */
static bool put_table(struct block_writer *writer, enum section section, struct buf *plain,
                      struct block_part *part, struct status *st) {
    struct buf frame = {0};
    bool ok = frame_compress(plain, &frame, st);
    buf_release(plain);
    if (ok)
        ok = put_section(writer, section, buf_view(&frame), part, st);
    buf_release(&frame);
    return ok;
}

/* Once its sections are put. */
static bool list_part(struct block_writer *writer, struct block_part part, struct str totals,
                      struct status *st) {
    part.totals = (struct extent){0};
    if (totals.len && !spool_bytes(&writer->spools[SPOOL_SYMBOLS], totals, &part.totals, st))
        return false;
    time_range_add(&writer->meta.times, part.times);
    writer->meta.rows += part.rows;
    writer->meta.samples += part.samples;
    if (writer->meta.weight < part.weight)
        writer->meta.weight = part.weight;
    if (!arena_str(&writer->services, part.service, &part.service, st) ||
        !vec_push(&writer->footer.parts, part, st))
        return false;
    for (int s = 0; s < SPOOL_SERIES; s++)
        if (writer->spools[s].bytes.len >= SPOOL_SIZE && !write_spool(writer, s, st))
            return false;
    return true;
}

/* Works out what the footer and the series say of the rows. */
static bool summarise(struct block_writer *writer, struct block_part *part, struct status *st) {
    int64_t *previous = mem_array_raw(writer->series.summaries.len, sizeof *previous, st);
    if (!previous)
        return false;
    for (size_t i = 0; i < writer->series.summaries.len; i++) {
        time_range_add(&part->times, writer->series.summaries.at[i].times);
        previous[i] = writer->series.summaries.at[i].times.min;
    }
    for (size_t i = 0; i < part->rows; i++) {
        const struct row *row = &writer->rows.rows.at[i];
        struct series_summary *summary = &writer->series.summaries.at[row->series];
        if (summary->longest_gap < row->time - previous[row->series])
            summary->longest_gap = row->time - previous[row->series];
        previous[row->series] = row->time;
        part->samples += row->column.count;
    }
    mem_free(previous);
    return true;
}

static bool close_pages(struct block_writer *writer, struct status *st) {
    struct block_rows *rows = &writer->rows;
    for (size_t i = 0; i < rows->rollups.len; i++)
        if (rows->rollups.at[i].column.page == TOTALS_PAGE)
            rows->rollups.at[i].column.page = (uint32_t)rows->pages.len;
    block_rows_sort_rollups(rows);
    for (int s = 0; s < STREAM_TOTALS; s++)
        if (!close_page(writer, (enum stream)s, st))
            return false;
    return true;
}

bool block_writer_end_part(struct block_writer *writer, struct str service, const struct symdb *db,
                           size_t weight, struct status *st) {
    struct block_part part = {.service = service,
                              .times = TIME_RANGE_EMPTY,
                              .rows = (uint32_t)writer->rows.rows.len,
                              .stacks = (uint32_t)db->nodes.len,
                              .weight = (int64_t)weight};
    if (!summarise(writer, &part, st) || !close_pages(writer, st))
        return false;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        struct buf plain = {0};
        if (section == SECTION_SERIES)
            block_series_encode(&writer->series, &plain);
        else if (section == SECTION_ROWS)
            block_rows_encode(&writer->rows, &plain);
        else if (section == SECTION_IDS)
            buf_add(&plain, writer->ids.at, writer->ids.len * sizeof *writer->ids.at);
        else
            symdb_encode(db, SYMDB_START, &plain);
        if (!put_table(writer, section, &plain, &part, st))
            return false;
    }
    release_part(writer);
    struct str totals = buf_view(&writer->open_pages[STREAM_TOTALS]);
    writer->open_pages[STREAM_TOTALS].len = 0;
    return list_part(writer, part, totals, st);
}

/* Copies all but the page of totals, and lists them where they now lie. */
static bool copy_pages(struct block_writer *writer, const struct block *from,
                       const struct block_rows *rows, struct status *st) {
    enum { AT_ONCE = 32 };
    size_t count = rows->pages.len - (from->part.totals.size != 0);
    bool ok = vec_resize(&writer->rows.pages, count, st);
    for (size_t first = 0; ok && first < count; first += AT_ONCE) {
        struct piece pages[AT_ONCE];
        size_t taken = 0;
        for (; taken < AT_ONCE && first + taken < count; taken++)
            pages[taken] = block_piece(from, &rows->pages.at[first + taken]);
        ok = fetch_pieces(from->fetcher, pages, taken, false, st);
        for (size_t i = 0; ok && i < taken; i++)
            ok = write_extent(writer, piece_view(&pages[i]), &writer->rows.pages.at[first + i], st);
        pieces_unpin(pages, taken);
    }
    return ok;
}

/* The rows tell where the pages are, and the series of format 1 lack their gaps. */
static bool copy_tables(struct block_writer *writer, const struct block *from,
                        struct block_part *part, struct status *st) {
    struct cache_pin *pins[2] = {0};
    const struct block_series *series = block_series(from, &pins[0], st);
    const struct block_rows *rows = series ? block_rows(from, &pins[1], st) : NULL;
    bool ok = rows && copy_pages(writer, from, rows, st);
    struct buf plain = {0};
    if (ok) {
        struct block_rows moved = *rows;
        moved.pages = writer->rows.pages;
        block_rows_encode(&moved, &plain);
        ok = put_table(writer, SECTION_ROWS, &plain, part, st);
    }
    if (ok) {
        block_series_encode(series, &plain);
        ok = put_table(writer, SECTION_SERIES, &plain, part, st);
    }
    cache_unpin(pins[0]);
    cache_unpin(pins[1]);
    release_part(writer);
    return ok;
}

bool block_writer_copy_part(struct block_writer *writer, const struct block *from,
                            struct status *st) {
    struct block_part part = from->part;
    struct piece pieces[] = {block_piece(from, &part.sections[SECTION_IDS]),
                             block_piece(from, &part.sections[SECTION_SYMBOLS]),
                             block_piece(from, &part.totals)};
    size_t count = part.totals.size ? 3 : 2;
    bool ok = copy_tables(writer, from, &part, st) &&
              fetch_pieces(from->fetcher, pieces, count, false, st) &&
              put_section(writer, SECTION_IDS, piece_view(&pieces[0]), &part, st) &&
              put_section(writer, SECTION_SYMBOLS, piece_view(&pieces[1]), &part, st) &&
              list_part(writer, part, piece_view(&pieces[2]), st);
    pieces_unpin(pieces, count);
    return ok;
}

static bool write_footer(struct block_writer *writer, struct status *st) {
    struct buf *bytes = &writer->footer.bytes;
    bytes->len = 0;
    block_footer_encode(&writer->footer, bytes);
    writer->meta.footer_size = (int64_t)bytes->len;
    return buf_ok(bytes, st) && write_bytes(writer, buf_view(bytes), st);
}

/* Without a spare footer, one flipped bit could take all of the partitions. */
bool block_writer_finish(struct block_writer *writer, struct block_metas *out, struct status *st) {
    if (!writer->footer.parts.len)
        return true;
    writer->meta.index_size = (int64_t)writer->spools[SPOOL_SERIES].bytes.len;
    for (int s = 0; s < SPOOL_COUNT; s++)
        if ((s == SPOOL_SERIES && !write_footer(writer, st)) || !write_spool(writer, s, st))
            return false;
    if (!vec_reserve(out, 1, st) || !write_footer(writer, st) ||
        !bucket_upload_finish(writer->upload, st))
        return false;
    writer->meta.index_size += writer->meta.footer_size;
    out->at[out->len++] = writer->meta;
    return true;
}
