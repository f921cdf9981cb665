#include "symdb/symdb.h"

struct symdb *symdb_new(struct status *st) {
    struct symdb *db = mem_new(struct symdb, st);
    const struct mapping blank = {0};
    uint32_t id;
    if (db && strtab_intern(&db->strings, STR(""), &id, st) &&
        intern_item(&db->mappings, &db->mapping_index, &blank, &id, st) &&
        vec_resize(&db->nodes, 1, st))
        return db;
    symdb_free(db);
    return NULL;
}

void symdb_release(struct symdb *db) {
    strtab_release(&db->strings);
    vec_release(&db->mappings);
    vec_release(&db->functions);
    vec_release(&db->lines);
    vec_release(&db->locations);
    vec_release(&db->nodes);
    hashindex_release(&db->mapping_index);
    hashindex_release(&db->function_index);
    hashindex_release(&db->location_index);
    hashindex_release(&db->node_index);
}

void symdb_free(struct symdb *db) {
    if (db)
        symdb_release(db);
    mem_free(db);
}

size_t symdb_size(const struct symdb *db) {
    return sizeof *db + strtab_size(&db->strings) + vec_size(&db->mappings) +
           vec_size(&db->functions) + vec_size(&db->lines) + vec_size(&db->locations) +
           vec_size(&db->nodes) + hashindex_size(&db->mapping_index) +
           hashindex_size(&db->function_index) + hashindex_size(&db->location_index) +
           hashindex_size(&db->node_index);
}

void symdb_trim(struct symdb *db) {
    hashindex_release(&db->strings.index);
    hashindex_release(&db->mapping_index);
    hashindex_release(&db->function_index);
    hashindex_release(&db->location_index);
    hashindex_release(&db->node_index);
    struct status ignored; /* it only stays larger */
    struct stack_node *nodes = mem_resize(db->nodes.at, db->nodes.len, sizeof *nodes, &ignored);
    if (nodes) {
        db->nodes.at = nodes;
        db->nodes.cap = db->nodes.len;
    }
}

size_t symdb_table_bytes(struct symdb_mark lengths, size_t lines) {
    return lengths.strings * sizeof(struct str) + lengths.mappings * sizeof(struct mapping) +
           lengths.functions * sizeof(struct function) + lines * sizeof(struct line) +
           lengths.locations * sizeof(struct location);
}

struct symdb_mark symdb_mark(const struct symdb *db) {
    return (struct symdb_mark){db->strings.len, db->mappings.len, db->functions.len,
                               db->locations.len, db->nodes.len};
}
