#include "store/head/head_weight.h"

#include "pkg/base/size.h"

/* Bytes for one of each. A vector may have room for half as many again as it holds, and a hash
 * index has up to 26 bytes for an entry. */
enum {
    /* In a head, at most. */
    HELD_PART = 12 << 10,
    HELD_NODE = 48,
    HELD_SYMBOL = 26,
    HELD_SERIES = 40,
    HELD_LABEL = 130,
    HELD_ROW = 180,
    HELD_ENTRY = 12,
    HELD_SPAN = 40,

    /* In the sealer's list of rows, and in the manifest. */
    LISTED_PART = 3 << 10,
    LISTED_SERIES = 56,
    LISTED_LABEL = 36,
    LISTED_ROW = 112,
    LISTED_DAY = 640,

    /* While a part is rewritten. */
    REWRITTEN_SERIES = 300,
    REWRITTEN_LABEL = 100,
    SORTED_NODE = 21,
    SORTED_SYMBOL = 8,
    DECODED_ENTRY = 18,
    DECODED_SPAN = 60,

    /* In a log; a row may have a group to itself. */
    LOGGED_LABEL = 3,
    LOGGED_ROW = 48,
    READ_PART = 6 << 10,
    READ_ROW = 120,
    STORED_ROW = 32,

    /* For a whole block: see block_writer.c, and the bucket's upload. */
    OPEN_PAGES = 512 << 10,
    FULL_SPOOLS = 12 << 20,
    SMALL_UPLOAD = 1 << 20,
    UPLOAD_PART = 8 << 20,
};

void head_content_add_row(struct head_content *content, size_t entries, size_t spans,
                          size_t bytes) {
    content->rows++;
    content->sample_bytes += bytes + entries;
    content->heaviest_row =
        size_max(content->heaviest_row, entries * DECODED_ENTRY + spans * DECODED_SPAN + 2 * bytes);
}

size_t head_label_text(struct labels labels) {
    size_t text = 0;
    for (size_t i = 0; i < labels.len; i++)
        text += labels.at[i].name.len + labels.at[i].value.len;
    return text;
}

/* The text is interned, encoded in a buffer that grows by halves, and compressed. */
static size_t weigh_series(size_t series, size_t labels, size_t text) {
    return series * REWRITTEN_SERIES + labels * REWRITTEN_LABEL + text * 7 / 2;
}

size_t head_weigh_series(struct labels labels) {
    return weigh_series(1, labels.len, head_label_text(labels));
}

size_t head_heaviest_partition(void) {
    return mem_limit() ? mem_limit() / 6 : SIZE_MAX;
}

static size_t count_symbols(struct symdb_mark lengths) {
    return lengths.strings + lengths.mappings + lengths.functions + lengths.locations;
}

static size_t upload_buffer(size_t bytes) {
    return bytes > SMALL_UPLOAD ? UPLOAD_PART : bytes;
}

/* The sorted tables stand throughout. Beside them the nodes are sorted, then the rows are copied
 * and added up, and last the tables are encoded and compressed. Those of a block or a log that is
 * read back may have half as much room again as the head's had. Until then, only pages and ids have
 * gone to the upload, unless the rows are written as several partitions. */
static void weigh_rewriting(const struct head_content *c, size_t encoded, struct head_weight *out) {
    size_t rows = weigh_series(c->series, c->labels, c->label_text) + c->rows * HEAD_WEIGHT_OF_ROW;
    bool is_split = rows > head_heaviest_partition();
    size_t tables = symdb_table_bytes(c->symbols, c->lines) * 3 / 2;
    size_t nodes = c->symbols.nodes * sizeof(struct stack_node);
    size_t copying = c->symbols.nodes * SORTED_NODE + count_symbols(c->symbols) * SORTED_SYMBOL +
                     c->sample_bytes * 5 / 2 + c->heaviest_row;
    out->rewriting =
        size_min(rows, head_heaviest_partition()) + tables + size_max(copying, nodes + 2 * encoded);
    if (is_split) /* each has the symbols that it uses, and the last ones may still be spooled */
        out->rewriting += size_min(encoded * (rows / head_heaviest_partition()), FULL_SPOOLS / 2);
    size_t early = is_split ? out->stored : 2 * c->sample_bytes + c->rows * sizeof(struct hash128);
    out->uploading = size_max(out->rewriting + upload_buffer(early),
                              tables + nodes + out->stored + upload_buffer(out->stored));
}

struct head_weight head_weigh(const struct head_content *c) {
    size_t encoded = symdb_encoded_bytes(c->symbols, c->lines, c->text);
    size_t index = c->label_text + c->labels * LOGGED_LABEL + c->rows * LOGGED_ROW;
    size_t stored_index = c->distinct_label_text + c->labels + c->rows * STORED_ROW;
    struct head_weight weight = {.size = c->size,
                                 .listing = LISTED_PART + c->series * LISTED_SERIES +
                                            c->labels * LISTED_LABEL + c->rows * LISTED_ROW +
                                            c->days * LISTED_DAY + c->distinct_label_text,
                                 .stored = encoded + stored_index + 2 * c->sample_bytes,
                                 .log = encoded + index + c->sample_bytes,
                                 .copying = READ_PART + c->index_size + index + c->rows * READ_ROW,
                                 .parts = 1};
    weigh_rewriting(c, encoded, &weight);
    return weight;
}

static struct head_content bound_tables(struct symdb_mark lengths, size_t lines,
                                        const struct str *strings) {
    struct head_content c = {.symbols = lengths, .lines = lines};
    for (size_t i = 0; i < lengths.strings; i++)
        c.text += strings[i].len + 1;
    c.size = HELD_PART + c.symbols.nodes * HELD_NODE + count_symbols(c.symbols) * HELD_SYMBOL +
             (symdb_table_bytes(c.symbols, c.lines) + c.text) * 3 / 2;
    return c;
}

/* All of the profile's symbols, as if no stack shared a frame with another. */
static struct head_content bound_symbols(const struct store_profile *input) {
    const struct profile *p = input->profile;
    struct symdb_mark lengths = {p->strings.len, p->mappings.len, p->functions.len,
                                 p->locations.len, input->callers ? input->callers->frames.len : 0};
    for (size_t i = 0; i < p->samples.len; i++)
        lengths.nodes += p->samples.at[i].depth;
    return bound_tables(lengths, p->lines.len, p->strings.at);
}

/* Counts a row at its most costly: as if it began a new series and a new day. */
static void bound_row(struct head_content *c, struct labels labels, size_t samples,
                      bool has_spans) {
    size_t text = head_label_text(labels), spans = has_spans ? samples : 0;
    size_t bytes = samples * HELD_ENTRY + spans * HELD_SPAN;
    size_t index = HELD_ROW + HELD_SERIES + labels.len * HELD_LABEL + text;
    head_content_add_row(c, samples, spans, bytes);
    c->series++;
    c->days++;
    c->labels += labels.len;
    c->label_text += text;
    c->distinct_label_text += text;
    c->index_size += index;
    c->size += index + bytes;
}

struct head_weight head_weigh_profile(const struct store_profile *profile) {
    struct head_content symbols = bound_symbols(profile);
    struct head_weight sum = {0};
    for (size_t first = 0, end; first < profile->row_count; first = end) {
        struct head_content part = symbols;
        end = store_profile_service_end(profile, first);
        for (size_t i = first; i < end; i++)
            bound_row(&part, profile->rows[i].labels, profile->rows[i].sample_count,
                      profile->spans != NULL);
        head_weight_add(&sum, head_weigh(&part));
    }
    return sum;
}

struct head_weight head_weigh_copy(const struct store_copy *copy) {
    const struct symdb *db = copy->symbols;
    struct head_content part = bound_tables(symdb_mark(db), db->lines.len, db->strings.at);
    for (size_t i = 0; i < copy->row_count; i++)
        bound_row(&part, copy->rows[i].labels, copy->rows[i].count, copy->rows[i].spans != NULL);
    return head_weigh(&part);
}

void head_weight_add(struct head_weight *sum, struct head_weight more) {
    size_t rewriting = sum->rewriting + more.rewriting;
    head_weight_replace(sum, (struct head_weight){0}, more);
    sum->rewriting = rewriting;
}

void head_weight_subtract(struct head_weight *sum, struct head_weight added) {
    head_weight_replace(sum, added, (struct head_weight){0});
    sum->rewriting -= added.rewriting;
}

void head_weight_replace(struct head_weight *sum, struct head_weight was, struct head_weight is) {
    sum->size += is.size - was.size;
    sum->listing += is.listing - was.listing;
    sum->rewriting = size_max(sum->rewriting, is.rewriting);
    sum->uploading = is.uploading;
    sum->stored += is.stored - was.stored;
    sum->log += is.log - was.log;
    sum->copying += is.copying - was.copying;
    sum->parts += is.parts - was.parts;
}

/* A log in a directory is read whole. Verifying one in an object store reads it so, and makes a
 * second copy of its index. */
size_t head_weight_work(struct head_weight weight, bool shared) {
    size_t sealing = weight.rewriting;
    if (weight.parts > 1)
        sealing +=
            size_min(weight.stored, FULL_SPOOLS) + (shared ? upload_buffer(weight.stored) : 0);
    else if (shared)
        sealing = weight.uploading;
    return size_max(weight.listing + sealing + size_min(weight.stored, OPEN_PAGES),
                    weight.log + (shared ? weight.copying : 0));
}
