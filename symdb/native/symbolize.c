#include "symdb/native/symbolize.h"

#include "pkg/sys/pool.h"
#include "symdb/importer.h"

bool used_files_are_current(const struct used_files *files, struct library *library,
                            struct str tenant, int64_t until, bool *are_current,
                            struct status *st) {
    struct wanted_file *now = mem_array_raw(files->len, sizeof *now, st);
    for (size_t i = 0; now && i < files->len; i++)
        now[i] = files->at[i];
    bool ok = now && library_find(library, tenant, now, files->len, until, st);
    *are_current = ok;
    for (size_t i = 0; ok && i < files->len; i++)
        *are_current &= hash128_equal(&now[i].place.id, &files->at[i].place.id) &&
                        hash128_equal(&now[i].program, &files->at[i].program);
    mem_free(now);
    return ok;
}

size_t used_files_size(const struct used_files *files) {
    return vec_size(files) + strtab_size(&files->keys);
}

void used_files_release(struct used_files *files) {
    vec_release(files);
    strtab_release(&files->keys);
}

static bool is_bare(const struct location *location) {
    return !location->line_count && location->address && location->mapping;
}

static bool has_bare_locations(const struct symdb *db) {
    bool may_have = false;
    for (size_t i = 1; i < db->mappings.len; i++)
        may_have |= !(db->mappings.at[i].flags & MAPPING_HAS_FUNCTIONS);
    for (size_t i = 0; may_have && i < db->locations.len; i++)
        if (is_bare(&db->locations.at[i]))
            return true;
    return false;
}

/* A file's key is its name, or a slash and its ID. No name has a slash, so the two never meet. */
static bool add_file(struct symbolized *s, const struct symdb *db, uint32_t mapping,
                     struct status *st) {
    const struct mapping *m = &db->mappings.at[mapping];
    struct wanted_file file;
    if (!library_may_have(s->library, db->strings.at[m->build_id], db->strings.at[m->file], &file))
        return true;
    char id[1 + sizeof file.id] = {'/'};
    memcpy(id + 1, &file.id, sizeof file.id);
    uint32_t number;
    if (!strtab_intern(&s->files.keys, file.id.len ? str_bytes(id, sizeof id) : file.name, &number,
                       st))
        return false;
    file.name = s->files.keys.at[number];
    s->file_of.at[mapping] = number + 1;
    return number < s->files.len || vec_push(&s->files, file, st);
}

static bool list_files(struct symbolized *s, const struct symdb *db, struct status *st) {
    bool *is_needed = mem_array(db->mappings.len, sizeof *is_needed, st);
    bool ok = is_needed && vec_resize(&s->file_of, db->mappings.len, st) &&
              vec_resize(&s->named, db->mappings.len, st);
    for (size_t i = 0; ok && i < db->locations.len; i++)
        is_needed[db->locations.at[i].mapping] |= is_bare(&db->locations.at[i]);
    for (uint32_t i = 0; ok && i < db->mappings.len; i++)
        ok = !is_needed[i] || add_file(s, db, i, st);
    mem_free(is_needed);
    return ok;
}

#define COPY_TABLE(to, from, st) \
    (!(from)->len || (vec_reserve(to, (from)->len, st) && \
                      memcpy((to)->at, (from)->at, ((to)->len = (from)->len) * sizeof *(to)->at)))

static bool copy_tables(struct symdb *to, const struct symdb *from, struct status *st) {
    if (!COPY_TABLE(&to->strings, &from->strings, st) ||
        !COPY_TABLE(&to->mappings, &from->mappings, st) ||
        !COPY_TABLE(&to->functions, &from->functions, st) ||
        !COPY_TABLE(&to->lines, &from->lines, st) ||
        !COPY_TABLE(&to->locations, &from->locations, st) ||
        !COPY_TABLE(&to->nodes, &from->nodes, st))
        return false;
    for (size_t i = 0; i < to->strings.len; i++)
        if (!arena_str(&to->strings.bytes, to->strings.at[i], &to->strings.at[i], st))
            return false;
    return true;
}

bool symbolize_begin(const struct symdb *db, struct library *library, struct symbolized **out,
                     struct status *st) {
    *out = NULL;
    if (!has_bare_locations(db))
        return true;
    struct symbolized *s = mem_new(struct symbolized, st);
    if (!s)
        return false;
    s->library = library;
    bool ok = list_files(s, db, st) && (!s->files.len || copy_tables(&s->db, db, st));
    if (ok && s->files.len)
        *out = s;
    else
        symbolized_free(s);
    return ok;
}

/* What is to be looked up for one location. */
struct lookup {
    uint64_t address;
    uint32_t location, table, chunk;
};

struct lookups {
    VEC_OF(struct lookup);
};

/* An address within its mapping stands for an offset in the file, wherever that was loaded. A
 * sender that gives no range gives the file's own addresses. */
static bool address_in_file(const struct table_footer *footer, const struct mapping *mapping,
                            uint64_t address, uint64_t *out) {
    *out = address;
    return address < mapping->start || address >= mapping->limit ||
           table_address_at(footer, address - mapping->start + mapping->offset, out);
}

static struct open_table *table_of(const struct symbolized *s, const struct location *location) {
    uint32_t file = is_bare(location) ? s->file_of.at[location->mapping] : 0;
    return file && s->tables.at[file - 1].footer ? &s->tables.at[file - 1] : NULL;
}

/* A mapping that is of another build than the file of its name keeps its addresses. */
static bool drop_other_builds(struct symbolized *s, struct status *st) {
    struct call_sites calls = {0};
    bool ok = true, has_calls = false;
    for (uint32_t i = 0; ok && i < s->file_of.len; i++) {
        struct wanted_file *file = s->file_of.at[i] ? &s->files.at[s->file_of.at[i] - 1] : NULL;
        bool fits = false;
        if (!file || file->id.len || !file->place.size)
            continue;
        ok = (has_calls || build_check_list_calls(&s->db, &calls, st)) &&
             library_check_build(s->library, file, &s->db, i, &calls, &fits, st);
        has_calls = true;
        if (!fits)
            s->file_of.at[i] = 0;
    }
    vec_release(&calls);
    return ok;
}

static bool plan_lookups(const struct symbolized *s, struct lookups *out, struct status *st) {
    out->len = 0;
    for (uint32_t i = 0; i < s->db.locations.len; i++) {
        const struct location *location = &s->db.locations.at[i];
        struct open_table *table = table_of(s, location);
        struct lookup lookup = {.location = i};
        if (!table ||
            !address_in_file(table->footer, &s->db.mappings.at[location->mapping],
                             location->address, &lookup.address) ||
            !table_chunk_of(table->footer, lookup.address, &lookup.chunk))
            continue;
        table->is_wanted[lookup.chunk] = true;
        lookup.table = (uint32_t)(table - s->tables.at);
        if (!vec_push(out, lookup, st))
            return false;
    }
    return true;
}

static void close_tables(struct symbolized *s) {
    for (size_t i = 0; i < s->tables.len; i++)
        table_close(&s->tables.at[i]);
    s->tables.len = 0;
}

static bool open_table(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct symbolized *s = arg;
    const struct table_place *place = &s->files.at[i].place;
    return !place->size || table_open(&s->tables.at[i], place, library_cache(s->library), st);
}

static bool load_table(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct open_table *table = &((struct symbolized *)arg)->tables.at[i];
    return !table->footer || table_load_wanted(table, st);
}

static bool load_tables(struct symbolized *s, struct str tenant, int64_t until,
                        struct lookups *lookups, struct status *st) {
    close_tables(s);
    return library_find(s->library, tenant, s->files.at, s->files.len, until, st) &&
           drop_other_builds(s, st) && vec_resize(&s->tables, s->files.len, st) &&
           pool_for(pool_current(), s->files.len, open_table, s, st) &&
           plan_lookups(s, lookups, st) &&
           pool_for(pool_current(), s->files.len, load_table, s, st);
}

/* Taking one chunk at a time keeps it, and what is made of it, in the processor's cache. */
static bool order_by_chunk(const struct symbolized *s, struct lookups *lookups, struct status *st) {
    struct ids firsts = {0}, places = {0}; /* by table, among all chunks; and by chunk */
    uint32_t chunks = 0;
    bool ok = vec_resize(&firsts, s->tables.len, st);
    for (size_t i = 0; ok && i < s->tables.len; i++) {
        firsts.at[i] = chunks;
        chunks += s->tables.at[i].footer ? (uint32_t)s->tables.at[i].footer->chunks.len : 0;
    }
    struct lookups ordered = {0};
    ok =
        ok && vec_resize(&places, (size_t)chunks + 1, st) && vec_resize(&ordered, lookups->len, st);
    for (size_t i = 0; ok && i < lookups->len; i++)
        places.at[firsts.at[lookups->at[i].table] + lookups->at[i].chunk + 1]++;
    for (size_t i = 1; ok && i < chunks; i++)
        places.at[i] += places.at[i - 1];
    for (size_t i = 0; ok && i < lookups->len; i++) {
        struct lookup lookup = lookups->at[i];
        ordered.at[places.at[firsts.at[lookup.table] + lookup.chunk]++] = lookup;
    }
    vec_release(&firsts);
    vec_release(&places);
    vec_release(lookups);
    *lookups = ordered;
    return ok;
}

struct namer {
    struct symbolized *s;
    const char *chunk;
    struct numtab functions; /* those added for that chunk, as places of function and file */
    size_t first_function;
};

static bool add_string(struct symdb *db, struct str text, uint32_t *id, struct status *st) {
    *id = text.len ? (uint32_t)db->strings.len : 0;
    return !text.len || vec_push(&db->strings, text, st);
}

static bool add_function(struct symdb *db, struct str chunk, const struct table_frame *frame,
                         struct status *st) {
    struct table_function from;
    if (!table_function(chunk, frame, &from, st))
        return false;
    struct function to = {.start_line = from.start_line};
    return add_string(db, from.name, &to.name, st) &&
           add_string(db, from.system_name, &to.system_name, st) &&
           add_string(db, from.file, &to.file, st) && vec_push(&db->functions, to, st);
}

static bool add_line(struct namer *n, struct str chunk, const struct table_frame *frame,
                     struct status *st) {
    struct symdb *db = &n->s->db;
    uint32_t id;
    if (!numtab_intern(&n->functions, numtab_pair(frame->function, frame->file), &id, st))
        return false;
    struct line line = {frame->line, n->first_function + id};
    return (line.function < db->functions.len || add_function(db, chunk, frame, st)) &&
           vec_push(&db->lines, line, st);
}

/* As when a profile is stored, a location with names loses its address, and gets a mapping that
 * says so. The others may yet be named from the file itself. */
static bool move_to_named(struct symbolized *s, const struct open_table *table,
                          struct location *location, struct status *st) {
    uint32_t *named = &s->named.at[location->mapping];
    if (!*named) {
        struct mapping copy = s->db.mappings.at[location->mapping];
        copy.start = copy.limit = copy.offset = 0;
        copy.flags = MAPPING_HAS_FUNCTIONS;
        if (table_has_lines(table->footer->origins))
            copy.flags |=
                MAPPING_HAS_FILENAMES | MAPPING_HAS_LINE_NUMBERS | MAPPING_HAS_INLINE_FRAMES;
        *named = (uint32_t)s->db.mappings.len;
        if (!vec_push(&s->db.mappings, copy, st))
            return false;
    }
    location->mapping = *named;
    location->address = 0;
    return true;
}

/* Lookups jump about in it, and would wait for one line of memory after another. */
static void turn_to(struct namer *n, struct str chunk) {
    enum { CACHE_LINE = 64 };
    if (chunk.ptr == n->chunk)
        return;
    for (size_t at = 0; at < chunk.len; at += CACHE_LINE)
        __builtin_prefetch(chunk.ptr + at, 0, 2);
    numtab_release(&n->functions);
    n->chunk = chunk.ptr;
    n->first_function = n->s->db.functions.len;
}

static bool name_location(struct namer *n, const struct lookup *lookup, struct status *st) {
    struct symdb *db = &n->s->db;
    struct location *location = &db->locations.at[lookup->location];
    const struct open_table *table = &n->s->tables.at[lookup->table];
    struct table_frame frames[TABLE_MAX_DEPTH];
    size_t count, first = db->lines.len;
    uint64_t address = lookup->address - table->footer->chunks.at[lookup->chunk].address;
    turn_to(n, table->chunks[lookup->chunk]);
    if (!table_frames(table->chunks[lookup->chunk], address, frames, &count, st))
        return table_blame(table, st);
    if (!count)
        return true;
    if (first > INT32_MAX / 4)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a service has more than 2^29 lines");
    for (size_t i = 0; i < count; i++)
        if (!add_line(n, table->chunks[lookup->chunk], &frames[i], st))
            return table_blame(table, st);
    location->first_line = (uint32_t)first;
    location->line_count = (uint32_t)count;
    return move_to_named(n->s, table, location, st);
}

/* A table that is gone has been deleted or replaced by another process, as its list will show. */
static bool load_current_tables(struct symbolized *s, struct str tenant, int64_t until,
                                struct lookups *lookups, struct status *st) {
    if (load_tables(s, tenant, until, lookups, st))
        return true;
    if (st->code != STATUS_NOT_FOUND)
        return false;
    upload_list_note_change();
    if (load_tables(s, tenant, until, lookups, st))
        return true;
    if (st->code == STATUS_NOT_FOUND)
        st->code = STATUS_DATA_LOSS;
    return status_wrap(st, "a table of names");
}

bool symbolize_finish(struct symbolized *s, struct str tenant, int64_t until, struct status *st) {
    struct lookups lookups = {0};
    struct namer namer = {.s = s};
    bool ok =
        load_current_tables(s, tenant, until, &lookups, st) && order_by_chunk(s, &lookups, st);
    for (size_t i = 0; ok && i < lookups.len; i++)
        ok = cancel_step(0, st) && name_location(&namer, &lookups.at[i], st);
    vec_release(&lookups);
    numtab_release(&namer.functions);
    return ok;
}

static bool intern_all(struct symdb *to, const struct symdb *from, struct status *st) {
    struct importer importer = IMPORTER_OF(to, from);
    if (!importer_start(&importer, st))
        return false;
    for (size_t i = 0; i < from->locations.len; i++)
        importer.locations.ids[i] = 1;
    bool ok = importer_run(&importer, st) && vec_resize(&to->nodes, from->nodes.len, st);
    for (size_t i = 1; ok && i < from->nodes.len; i++) {
        struct stack_node node = from->nodes.at[i];
        to->nodes.at[i] = (struct stack_node){node.parent, importer.locations.ids[node.location]};
    }
    importer_release(&importer);
    return ok;
}

struct symdb *symbolized_copy(const struct symbolized *s, struct status *st) {
    struct symdb *db = symdb_new(st);
    if (!db || !intern_all(db, &s->db, st)) {
        symdb_free(db);
        return NULL;
    }
    symdb_trim(db);
    return db;
}

void symbolized_free(struct symbolized *s) {
    if (!s)
        return;
    close_tables(s);
    vec_release(&s->tables);
    vec_release(&s->file_of);
    vec_release(&s->named);
    used_files_release(&s->files);
    symdb_release(&s->db);
    mem_free(s);
}
