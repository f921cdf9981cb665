#include <stdio.h>

#include <sys/mman.h>
#include <unistd.h>

#include "symdb/native/elf/calls.h"
#include "symdb/native/elf/index.h"
#include "symdb/native/elf/table_write.h"
#include "symdb/native/symbolize.h"
#include "symdb/native/upload/change.h"
#include "symdb/native/upload/upkeep.h"
#include "test/support/memory_bucket.h"
#include "test/support/testing.h"

#define TENANT STR("shop")
#define FIRST UINT64_C(0xfffffff0) /* addresses cross 2^32 */

enum { ADDRESSES = 150000, SCOPES = 3000, FILES = 20 };

static const struct build_id id = {{0xab, 0xcd}, 2};

/* What is known of each address, beside the same as spans. */
struct model {
    struct code code;
    struct code_place places[ADDRESSES];
    struct indexed indexed;
};

static uint32_t random_file(struct code *code, uint64_t *seed) {
    char name[] = {'f', (char)('a' + random_below(seed, FILES))};
    uint32_t text;
    assert_ok(code_text(code, str_bytes(name, sizeof name), &text, ST));
    return text;
}

static struct code_place random_place(struct code *code, uint64_t *seed) {
    uint32_t scope = random_below(seed, (uint32_t)code->scopes.len);
    return (struct code_place){scope, random_file(code, seed), random_below(seed, 1000)};
}

/* The spans of one source are apart, and those of an earlier one win. */
static void add_source(struct model *m, uint32_t addresses, uint32_t longest, uint64_t *seed) {
    for (uint32_t at = 0, end; at < addresses; at = end) {
        end = at + 1 + random_below(seed, longest);
        end = end < addresses ? end : addresses;
        struct code_place place = random_place(&m->code, seed);
        if (!place.scope || !random_below(seed, 4))
            continue;
        assert_ok(code_add(&m->code, FIRST + at, FIRST + end, place, ST));
        for (uint32_t i = at; i < end; i++)
            m->places[i] = m->places[i].scope ? m->places[i] : place;
    }
    assert_true(code_settle(&m->code));
}

static struct model *make_model(uint32_t addresses, uint64_t seed) {
    struct model *m = mem_new(struct model, ST);
    assert_ok(m && code_init(&m->code, ST));
    for (uint32_t i = 0, function, scope; i < SCOPES; i++) {
        char symbol[32];
        (void)snprintf(symbol, sizeof symbol, "_ZN4shop5f%04uEv", random_below(&seed, 2000));
        struct code_place call = i % 3 ? random_place(&m->code, &seed) : (struct code_place){0};
        assert_ok(code_function(&m->code, str_from(symbol), i % 7, &function, ST) &&
                  code_scope(&m->code, function, call, &scope, ST));
    }
    add_source(m, addresses, 6, &seed);
    add_source(m, addresses, 50, &seed);
    struct indexed *out = &m->indexed;
    out->footer = (struct table_footer){.id = id, .origins = TABLE_FROM_DWARF};
    assert_ok(
        vec_push(&out->footer.segments, ((struct table_segment){4096, FIRST, addresses}), ST));
    assert_ok(table_write(&m->code, &out->footer, &out->output, ST));
    out->table = buf_view(&out->output);
    return m;
}

static void free_model(struct model *m) {
    code_release(&m->code);
    indexed_release(&m->indexed);
    mem_free(m);
}

static bool upload(struct bucket *bucket, const struct model *m, struct status *st) {
    enum upload_verdict verdict;
    struct upload offer = {.id = id, .name = STR("shop"), .type = 1};
    if (!upload_begin(bucket, TENANT, &offer, true, &verdict, st))
        return false;
    assert_int_equal(verdict, UPLOAD_WANTED);
    return upload_store(bucket, TENANT, &m->indexed, 1, st) &&
           upload_finish(bucket, TENANT, &id, st);
}

/* Location i is at address i of the model, as an offset in the file; the last ones are past it. */
static struct symdb *bare_symbols(uint32_t addresses) {
    struct symdb *db = symdb_new(ST);
    struct mapping mapping = {.start = 4096, .limit = UINT32_MAX, .offset = 4096};
    assert_ok(db && strtab_intern(&db->strings, STR("ABCD0000"), &mapping.build_id, ST));
    assert_ok(vec_push(&db->mappings, mapping, ST));
    for (uint32_t i = 0; i < addresses + 3; i++)
        assert_ok(vec_push(&db->locations, ((struct location){4096 + i, .mapping = 1}), ST));
    return db;
}

static void check_location(const struct symdb *db, uint32_t i, const struct code *code,
                           struct code_place place) {
    const struct location *location = &db->locations.at[i];
    assert_int_equal(location->line_count, code->scopes.at[place.scope].depth);
    assert_int_equal(db->mappings.at[location->mapping].flags != 0, place.scope != 0);
    for (uint32_t j = 0; place.scope; place = code->scopes.at[place.scope].call) {
        struct line line = db->lines.at[location->first_line + j++];
        struct function ours = db->functions.at[line.function];
        struct code_function theirs = code->functions.at[code->scopes.at[place.scope].function];
        assert_true(line.number == place.line && ours.start_line == theirs.start_line);
        assert_true(str_equal(db->strings.at[ours.file], code->texts.at[place.file]));
        assert_true(
            str_equal(db->strings.at[ours.system_name], code->texts.at[theirs.system_name]));
        assert_true(str_equal(db->strings.at[ours.name], code->texts.at[theirs.name]));
        assert_true(str_has_prefix(db->strings.at[ours.name], STR("shop::f")));
    }
}

struct scene {
    struct memory_objects *objects;
    struct bucket *bucket;
    struct model *model;
    struct symdb *db;
    uint32_t addresses;
};

static struct scene open_scene(uint32_t addresses) {
    struct memory_objects *objects = memory_objects_new();
    return (struct scene){objects, memory_bucket_open(objects), make_model(addresses, addresses),
                          bare_symbols(addresses), addresses};
}

static void close_scene(struct scene *s) {
    symdb_free(s->db);
    free_model(s->model);
    bucket_close(s->bucket);
    memory_objects_free(s->objects);
}

static bool name_and_check(void *arg, struct status *st) {
    const struct scene *s = arg;
    struct library *library = library_open(&(struct library_options){.bucket = s->bucket}, st);
    struct symbolized *named = NULL;
    bool ok = library && symbolize_begin(s->db, library, &named, st) &&
              symbolize_finish(named, TENANT, 0, st);
    for (uint32_t i = 0; ok && i < s->db->locations.len; i++)
        check_location(&named->db, i, &s->model->code,
                       i < s->addresses ? s->model->places[i] : (struct code_place){0});
    symbolized_free(named);
    library_close(library);
    return ok;
}

TEST(every_address_gets_the_frames_of_the_model_in_a_few_requests) {
    struct scene s = open_scene(ADDRESSES);
    assert_true(s.model->indexed.footer.chunks.len > 2);
    assert_ok(upload(s.bucket, s.model, ST));
    uint64_t before = memory_bucket_counts(s.bucket).requests;
    assert_ok(name_and_check(&s, ST));
    assert_int_equal(memory_bucket_counts(s.bucket).requests - before, 3);
    close_scene(&s);
}

TEST(naming_survives_the_failure_of_each_allocation) {
    struct scene s = open_scene(100);
    assert_ok(upload(s.bucket, s.model, ST));
    testing_fail_each_allocation(name_and_check, &s);
    close_scene(&s);
}

static bool index_seed(void *path, struct status *st) {
    static char bytes[8192];
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    size_t size = fread(bytes, 1, sizeof bytes, stream);
    (void)fclose(stream);
    struct elf_file file;
    struct buf table = {0};
    bool ok = elf_file_over(&file, bytes, size, st) && index_file(&file, NULL, &table, st);
    elf_file_close(&file);
    buf_release(&table);
    return ok;
}

TEST(indexing_survives_the_failure_of_each_allocation) {
    testing_fail_each_allocation(index_seed, "test/fuzz/seeds/elf/gcc_dwarf_5");
    testing_fail_each_allocation(index_seed, "test/fuzz/seeds/elf/go_table");
}

/* Of the instruction's last byte, and of the one after it. Zeros lie around it. */
static void assert_call(uint16_t machine, struct str code, bool is_call) {
    enum { START = 16 };
    int fd = memfd_create("code", 0);
    assert_int_equal(ftruncate(fd, 64), 0);
    assert_int_equal(pwrite(fd, code.ptr, code.len, START), code.len);
    assert_int_equal(calls_may_be_at(fd, machine, START + code.len - 1), is_call);
    assert_int_equal(calls_may_be_at(fd, machine, START + code.len), is_call);
    assert_false(calls_may_be_at(fd, machine, START + code.len + 1));
    (void)close(fd);
}

TEST(calls_are_told_from_jumps) {
    assert_call(EM_X86_64, STR("\xe8\1\2\3\4"), true);         /* call near */
    assert_call(EM_X86_64, STR("\x41\xff\xd4"), true);         /* call *%r12 */
    assert_call(EM_X86_64, STR("\xff\x10"), true);             /* call *(%rax) */
    assert_call(EM_X86_64, STR("\xff\x15\1\2\3\4"), true);     /* call *N(%rip) */
    assert_call(EM_X86_64, STR("\xff\x54\x24\x08"), true);     /* call *8(%rsp) */
    assert_call(EM_X86_64, STR("\xff\x90\1\2\3\4"), true);     /* call *N(%rax) */
    assert_call(EM_X86_64, STR("\xff\x14\xc5\1\2\3\4"), true); /* call *N(,%rax,8) */
    assert_call(EM_X86_64, STR("\xe9\1\2\3\4"), false);        /* jmp near */
    assert_call(EM_X86_64, STR("\xff\xe0"), false);            /* jmp *%rax */
    assert_call(EM_AARCH64, STR("\0\0\0\x94"), true);          /* bl */
    assert_call(EM_AARCH64, STR("\0\1\x3f\xd6"), true);        /* blr x8 */
    assert_call(EM_AARCH64, STR("\x22\x08\x3f\xd7"), true);    /* blraa x1, x2 */
    assert_call(EM_AARCH64, STR("\0\0\0\x14"), false);         /* b */
    assert_call(EM_AARCH64, STR("\0\1\x1f\xd6"), false);       /* br x8 */
}

static bool count_object(void *count, const struct bucket_entry *entry, struct status *st) {
    (void)entry, (void)st;
    ++*(size_t *)count;
    return true;
}

static void ignore(void *arg, const char *text) {
    (void)arg, (void)text;
}

/* Whatever happened, what is listed is sound, and a deletion and a sweep leave only the list. */
static void check_remains(struct memory_objects *objects, bool is_whole) {
    struct bucket *bucket = memory_bucket_open(objects);
    struct upkeep_check check = {.found = ignore};
    size_t count = 0;
    memory_objects_age(objects, 2 * CLOCK_HOUR);
    assert_ok(upkeep_sweep(bucket, INT64_MAX, ST) && upkeep_verify(bucket, &check, ST));
    assert_true(!check.damaged && check.objects >= is_whole);
    assert_ok(upload_delete(bucket, TENANT, &id, ST));
    assert_ok(bucket_list(bucket, "", count_object, &count, ST));
    assert_true(count <= 1);
    bucket_close(bucket);
}

TEST(an_upload_survives_the_failure_of_each_request) {
    struct model *model = make_model(100, 1);
    for (enum memory_fault fault = MEMORY_FAIL_BEFORE; fault <= MEMORY_DIE_AFTER; fault++) {
        size_t mended = 0;
        for (uint64_t n = 1, struck = true; struck; n++) {
            struct memory_objects *objects = memory_objects_new();
            struct bucket *bucket = memory_bucket_open(objects);
            memory_bucket_fail(bucket, n, fault);
            bool ok = upload(bucket, model, ST);
            assert_true(ok || test_status.code == STATUS_UNAVAILABLE);
            struck = memory_bucket_struck(bucket);
            mended += ok && struck;
            check_remains(objects, ok);
            bucket_close(bucket);
            memory_objects_free(objects);
        }
        assert_int_equal(mended, fault == MEMORY_FAIL_RETRIED ? 3 : 0);
    }
    free_model(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_gets_the_frames_of_the_model_in_a_few_requests),
        cmocka_unit_test(naming_survives_the_failure_of_each_allocation),
        cmocka_unit_test(indexing_survives_the_failure_of_each_allocation),
        cmocka_unit_test(calls_are_told_from_jumps),
        cmocka_unit_test(an_upload_survives_the_failure_of_each_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
