/* The symbols of one partition: interned strings, mappings, functions and locations, and the tree
 * of stacks over them. A stack is the id of its leaf's node. Everything only grows, so ids stay
 * valid. Readers may run side by side; whatever adds runs alone. */
#ifndef SYMDB_SYMDB_H
#define SYMDB_SYMDB_H
#include "pkg/base/cursor.h"
#include "pkg/model/profile.h"
#include "pkg/model/shared_callers.h"

/* Node 0 is the root, which has no location. A parent comes before its children. */
struct stack_node {
    uint32_t parent, location;
};

struct symdb {
    struct strtab strings;
    VEC(struct mapping) mappings;
    VEC(struct function) functions;
    VEC(struct line) lines;
    VEC(struct location) locations;
    VEC(struct stack_node) nodes;

    /* Empty in one that was decoded or sorted, which therefore takes no imports. */
    struct hashindex mapping_index, function_index, location_index, node_index;
};

/* With the empty string, the blank mapping and the root. */
struct symdb *symdb_new(struct status *st);
void symdb_free(struct symdb *db);         /* accepts NULL */
void symdb_release(struct symdb *db);      /* of one that lies within something else */
size_t symdb_size(const struct symdb *db); /* bytes taken from the heap */

/* Sets stacks[i] for each sample i of the profile for which it is not 0 on entry; 0 stays 0. Only
 * the symbols of those samples are added. A failure may leave some of them behind. */
bool symdb_import_samples(struct symdb *db, const struct profile *profile, uint32_t *stacks,
                          struct status *st);

/* The same for samples whose stacks go on in `callers`, which may be NULL. */
bool symdb_import_joined(struct symdb *db, const struct profile *profile,
                         const struct shared_callers *callers, uint32_t *stacks, struct status *st);

/* The same for the nodes of another database. Their ancestors are added too, and set. */
bool symdb_import_nodes(struct symdb *db, const struct symdb *from, uint32_t *stacks,
                        struct status *st);

/* A copy in canonical order: every table sorted by content, and the tree in preorder. Equal
 * content gives equal ids, whatever the order of import, and the stacks that two sorted databases
 * share are in the same order in both. Sets places[node] for each node. `db` loses its index of
 * nodes, and so takes no more imports. */
struct symdb *symdb_sort(struct symdb *db, uint32_t *places, struct status *st);

/* The same order for only the nodes for which stacks[node] is not 0 on entry, with their ancestors
 * and their symbols. It sets the new ids there, and takes half the memory of importing and then
 * sorting. The copy borrows the text of its strings from `db`. */
struct symdb *symdb_sort_some(const struct symdb *db, uint32_t *stacks, struct status *st);

/* The same order for all symbols of a database that has no stacks. Sets places[location] for each
 * location. The copy borrows likewise. */
struct symdb *symdb_sort_symbols(const struct symdb *db, uint32_t *places, struct status *st);

/* Frees all that only imports need, so it takes no more of them. */
void symdb_trim(struct symdb *db);

/* The lengths of the tables at some moment. */
struct symdb_mark {
    size_t strings, mappings, functions, locations, nodes;
};

#define SYMDB_START ((struct symdb_mark){.strings = 1, .mappings = 1, .nodes = 1})

struct symdb_mark symdb_mark(const struct symdb *db);

/* The bytes of its tables other than the nodes, without their text and their spare room. */
size_t symdb_table_bytes(struct symdb_mark lengths, size_t lines);

/* How long the encoding of such tables is, if their numbers are not all of the longest kind. */
size_t symdb_encoded_bytes(struct symdb_mark lengths, size_t lines, size_t text);

/* Writes what was added after `since`. */
void symdb_encode(const struct symdb *db, struct symdb_mark since, struct buf *out);

/* Adds that to a database that has all before it. Bad bytes are STATUS_DATA_LOSS. After a failure
 * the earlier content still stands, but nothing more may be added. */
bool symdb_decode(struct symdb *db, struct cursor *in, struct status *st);
#endif
