#include "store/block/block_writer.h"

#include <zstd.h>

#include "store/encoding/keys.h"

/* A page is the unit of reading, checking and caching. */
enum { PAGE_SIZE = 64 * 1024, ZSTD_LEVEL = 3 };

void block_writer_init(struct block_writer *writer, struct bucket *bucket, struct str tenant,
                       int64_t created) {
    *writer = (struct block_writer){
        .bucket = bucket,
        .meta = {.tenant = tenant, .times = TIME_RANGE_EMPTY, .created = created},
        .footer = {.tenant = tenant},
    };
    hash_random(&writer->meta.id, sizeof writer->meta.id);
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
}

static bool write_extent(struct block_writer *writer, struct str bytes, struct extent *out,
                         struct status *st) {
    if (bytes.len > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a section of a block is over 4 GiB");
    if (!writer->upload && !(writer->upload = bucket_upload_new(
                                 writer->bucket, key_of_block(&writer->meta.id).text, st)))
        return false;
    *out = (struct extent){writer->meta.size, (int64_t)bytes.len, hash_checksum(bytes)};
    writer->meta.size += out->size;
    return bucket_upload_write(writer->upload, bytes, st);
}

static bool close_page(struct block_writer *writer, enum stream stream, struct status *st) {
    struct buf *page = &writer->open_pages[stream];
    struct str bytes = buf_view(page);
    page->len = 0;
    return !bytes.len ||
           write_extent(writer, bytes, &writer->rows.pages.at[writer->open_numbers[stream]], st);
}

bool block_writer_add(struct block_writer *writer, enum stream stream, struct str bytes,
                      struct column *column, struct status *st) {
    struct buf *page = &writer->open_pages[stream];
    if (page->len + bytes.len > PAGE_SIZE && !close_page(writer, stream, st))
        return false;
    if (!page->len) {
        writer->open_numbers[stream] = (uint32_t)writer->rows.pages.len;
        if (!vec_push(&writer->rows.pages, (struct extent){0}, st))
            return false;
    }
    column->page = writer->open_numbers[stream];
    column->offset = (uint32_t)page->len;
    buf_str(page, bytes);
    return buf_ok(page, st);
}

static bool compress(struct str bytes, struct buf *out, struct status *st) {
    size_t room = ZSTD_compressBound(bytes.len);
    if (!buf_reserve(out, room))
        return buf_ok(out, st);
    size_t size = ZSTD_compress(out->ptr, room, bytes.ptr, bytes.len, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "zstd: %s", ZSTD_getErrorName(size));
    out->len = size;
    return true;
}

static bool write_section(struct block_writer *writer, enum section section, const struct symdb *db,
                          struct extent *out, struct status *st) {
    struct buf plain = {0}, packed = {0};
    if (section == SECTION_SERIES)
        block_series_encode(&writer->series, &plain);
    else if (section == SECTION_ROWS)
        block_rows_encode(&writer->rows, &plain);
    else if (section == SECTION_IDS)
        buf_add(&plain, writer->ids.at, writer->ids.len * sizeof *writer->ids.at);
    else
        symdb_encode(db, SYMDB_START, &plain);
    bool ok = buf_ok(&plain, st);
    if (ok && plain.len > UINT32_MAX)
        ok = status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a table of a block is over 4 GiB");
    if (ok)
        ok = compress(buf_view(&plain), &packed, st) &&
             write_extent(writer, buf_view(&packed), out, st);
    buf_release(&plain);
    buf_release(&packed);
    return ok;
}

bool block_writer_end_part(struct block_writer *writer, struct str service, const struct symdb *db,
                           size_t weight, struct status *st) {
    struct block_part part = {.times = TIME_RANGE_EMPTY,
                              .rows = (uint32_t)writer->rows.rows.len,
                              .stacks = (uint32_t)db->nodes.len};
    for (size_t i = 0; i < writer->series.summaries.len; i++)
        time_range_add(&part.times, writer->series.summaries.at[i].times);
    for (size_t i = 0; i < part.rows; i++)
        part.samples += writer->rows.rows.at[i].column.count;
    for (int s = 0; s < STREAM_COUNT; s++)
        if (!close_page(writer, (enum stream)s, st))
            return false;
    for (int s = 0; s < SECTION_COUNT; s++)
        if (!write_section(writer, (enum section)s, db, &part.sections[s], st))
            return false;
    release_part(writer);
    time_range_add(&writer->meta.times, part.times);
    writer->meta.rows += part.rows;
    writer->meta.samples += part.samples;
    if (writer->meta.weight < (int64_t)weight)
        writer->meta.weight = (int64_t)weight;
    return arena_str(&writer->services, service, &part.service, st) &&
           vec_push(&writer->footer.parts, part, st);
}

bool block_writer_finish(struct block_writer *writer, struct block_metas *out, struct status *st) {
    if (!writer->footer.parts.len)
        return true;
    struct buf *bytes = &writer->footer.bytes;
    struct extent footer;
    block_footer_encode(&writer->footer, bytes);
    if (!buf_ok(bytes, st) || !vec_reserve(out, 1, st) ||
        !write_extent(writer, buf_view(bytes), &footer, st) ||
        !bucket_upload_finish(writer->upload, st))
        return false;
    writer->meta.footer_size = footer.size;
    out->at[out->len++] = writer->meta;
    return true;
}
