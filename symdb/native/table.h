/* A table of names: all that one ELF file says of its code, in the form that is stored.
 * docs/storage-format.md has the layout. It is a footer and chunks, each of which stands alone and
 * is searched as it is, so a query reads only those that have its addresses.
 *
 * The process that writes a table has read an untrusted file, so a table is not trusted either.
 * Bad bytes are STATUS_DATA_LOSS. */
#ifndef NATIVE_TABLE_H
#define NATIVE_TABLE_H
#include "pkg/base/buf.h"
#include "pkg/base/vec.h"
#include "symdb/native/build_id.h"

#define TABLE_MAGIC "FORNAXSY"

enum {
    TABLE_VERSION = 1,
    TABLE_TRAILER_SIZE = 24,
    TABLE_MAX_DEPTH = 256, /* frames at one address */
    TABLE_MAX_TEXT = 8192,
    TABLE_MAX_CHUNK = 8 << 20, /* expanded */
    TABLE_RUN_ROWS = 16,
};

enum table_row_flags { ROW_HAS_FILE = 1, ROW_HAS_SCOPE = 2, ROW_FLAG_BITS = 2 };

/* Where the names came from. */
enum table_origins { TABLE_FROM_DWARF = 1, TABLE_FROM_GO = 2, TABLE_FROM_SYMBOLS = 4 };

static inline bool table_has_lines(uint64_t origins) {
    return origins & (TABLE_FROM_DWARF | TABLE_FROM_GO);
}

/* Code, and where it lies in the file that is run. */
struct table_segment {
    uint64_t offset, address, size;
};

struct table_segments {
    VEC_OF(struct table_segment);
};

struct table_chunk {
    uint64_t address; /* it has those from here to the next chunk's */
    uint64_t offset, size, checksum;
};

struct table_footer { /* {0} may be released */
    struct build_id id;
    struct build_id lacking; /* of a supplementary file of dwz's, without which names are missing */
    uint64_t origins;
    struct table_segments segments; /* by offset */
    VEC(struct table_chunk) chunks;
};

/* From at least the last TABLE_TRAILER_SIZE bytes of a table of `size` bytes. */
bool table_footer_size(struct str tail, uint64_t size, size_t *out, struct status *st);

/* From at least that many of the last. Release it either way. */
bool table_footer_read(struct table_footer *footer, struct str tail, uint64_t size,
                       struct status *st);
void table_footer_release(struct table_footer *footer);

/* The same from a whole table, and it checks every chunk's checksum. */
bool table_check(struct table_footer *footer, struct str table, struct status *st);

/* The address of what lies at that offset of the file that is run. False if that is no code. */
bool table_address_at(const struct table_footer *footer, uint64_t offset, uint64_t *address);

/* False if the address is before the first chunk. */
bool table_chunk_of(const struct table_footer *footer, uint64_t address, uint32_t *chunk);

/* Replaces the content of `out`. */
bool table_expand(const struct table_chunk *chunk, struct str stored, struct buf *out,
                  struct status *st);

/* `function` and `file` are places in the chunk: equal ones are the same thing. */
struct table_frame {
    uint32_t function, file;
    int64_t line;
};

/* The frames at an address, counted from the chunk's, innermost first. There may be none. */
bool table_frames(struct str chunk, uint64_t address, struct table_frame frames[TABLE_MAX_DEPTH],
                  size_t *count, struct status *st);

struct table_function { /* borrows from the chunk; the texts are clean UTF-8 */
    struct str name, system_name, file;
    int64_t start_line;
};

bool table_function(struct str chunk, const struct table_frame *frame, struct table_function *out,
                    struct status *st);
#endif
