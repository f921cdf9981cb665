/* The inode in a memory map is no evidence: a copy of the right build has another, and a linker
 * often gives the new build the old one's. */
#include "symdb/native/find/build_check.h"

#include <unistd.h>

#include "pkg/base/cancel.h"
#include "pkg/model/address.h"
#include "symdb/native/elf/calls.h"
#include "symdb/native/elf/file.h"
#include "symdb/native/elf/layout.h"

/* An unwinder makes a stray mistake now and then, whereas a new build moves all the code that
 * follows a change. So a few misses are let pass among many hits, unless they are neighbours. */
enum { CALLS_PER_STRAY = 16, MISSES_IN_A_ROW = 3 };

enum mark { HAS_CALLEE = 1, MAY_BE_NO_CALL = 2 };

/* The C library and the kernel's own page hold the code that a signal's handler returns to. */
static bool may_return_from_signals(struct str path) {
    static const char *const prefixes[] = {"libc.", "libc-", "libpthread", "ld-musl", "["};
    struct str name = address_base_name(path);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (str_has_prefix(name, str_from(prefixes[i])))
            return true;
    return !name.len;
}

/* Every frame but the leaf is at a call, with three exceptions. The outermost frame may be one that
 * a thread or a coroutine was set up with. The frame above a signal's handler was put there by the
 * kernel, and the one above that is wherever the signal came. */
static void mark_frame(const struct symdb *db, struct stack_node callee, uint8_t *marks) {
    struct stack_node frame = db->nodes.at[callee.parent];
    if (!frame.parent)
        return;
    uint32_t mapping = db->locations.at[frame.location].mapping;
    marks[frame.location] |= HAS_CALLEE;
    if (mapping != db->locations.at[callee.location].mapping &&
        may_return_from_signals(db->strings.at[db->mappings.at[mapping].file])) {
        marks[frame.location] |= MAY_BE_NO_CALL;
        marks[db->nodes.at[frame.parent].location] |= MAY_BE_NO_CALL;
    }
}

static int compare_calls(const void *left, const void *right) {
    const struct call_site *a = left, *b = right;
    return a->mapping != b->mapping ? COMPARE(a->mapping, b->mapping)
                                    : COMPARE(a->address, b->address);
}

bool build_check_list_calls(const struct symdb *db, struct call_sites *out, struct status *st) {
    uint8_t *marks = mem_array(db->locations.len, sizeof *marks, st);
    if (!marks)
        return false;
    for (size_t i = 1; i < db->nodes.len; i++)
        mark_frame(db, db->nodes.at[i], marks);
    bool ok = true;
    for (size_t i = 0; ok && i < db->locations.len; i++) {
        const struct location *location = &db->locations.at[i];
        if (marks[i] == HAS_CALLEE && !location->line_count && location->address)
            ok = vec_push(out, ((struct call_site){location->mapping, location->address}), st);
    }
    mem_free(marks);
    return ok && cancel_sort(out->at, out->len, sizeof *out->at, compare_calls, st);
}

struct program {
    int fd;
    uint16_t machine;
    struct layout_loads loads;
};

/* The kernel maps whole pages. Some senders give a segment's exact range, and pprof moves the start
 * of a program's first mapping back to the start of its file. */
static bool maps_segment(const struct mapping *mapping, const GElf_Phdr *load, uint16_t machine) {
    static const uint64_t pages[] = {1, 4 << 10, 16 << 10, 64 << 10};
    size_t count = machine == EM_X86_64 || machine == EM_386 ? 2 : COUNT_OF(pages);
    uint64_t end = mapping->limit - mapping->start + mapping->offset;
    for (const uint64_t *page = pages; page < pages + count; page++)
        if ((!mapping->offset || mapping->offset == load->p_offset / *page * *page) &&
            end == (load->p_offset + load->p_filesz + *page - 1) / *page * *page)
            return true;
    return false;
}

static bool check_range(const struct program *program, const struct mapping *mapping,
                        struct status *st) {
    bool fits = mapping->start >= mapping->limit; /* it has no range */
    for (size_t i = 0; i < program->loads.len; i++)
        fits |= program->loads.at[i].p_flags & PF_X &&
                maps_segment(mapping, &program->loads.at[i], program->machine);
    return fits || status_fail(st, STATUS_FAILED_PRECONDITION,
                               "the profile has its code at another offset, or in another size");
}

/* As in symbolize.c, an address outside its mapping is one of the file's own. */
static bool is_at_call(const struct program *program, const struct mapping *mapping,
                       uint64_t address) {
    bool is_loaded = address >= mapping->start && address < mapping->limit;
    for (size_t i = 0; i < program->loads.len; i++) {
        const GElf_Phdr *load = &program->loads.at[i];
        uint64_t within = is_loaded ? address - mapping->start + mapping->offset - load->p_offset
                                    : address - load->p_vaddr;
        if (load->p_flags & PF_X && within < load->p_filesz)
            return calls_may_be_at(program->fd, program->machine, load->p_offset + within);
    }
    return false;
}

static bool check_calls(const struct program *program, const struct symdb *db, uint32_t mapping,
                        const struct call_sites *calls, struct status *st) {
    size_t first = vec_seek(calls->at, calls->len, sizeof *calls->at,
                            &(struct call_site){.mapping = mapping}, compare_calls);
    size_t count = 0, misses = 0, in_a_row = 0;
    bool has_moved = false;
    for (size_t i = first; i < calls->len && calls->at[i].mapping == mapping; i++, count++) {
        if (!cancel_step(0, st))
            return false;
        bool is_miss = !is_at_call(program, &db->mappings.at[mapping], calls->at[i].address);
        misses += is_miss;
        in_a_row = is_miss ? in_a_row + 1 : 0;
        has_moved |= in_a_row == MISSES_IN_A_ROW;
    }
    return (!has_moved && misses <= count / CALLS_PER_STRAY) ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "it has no call before %zu of the profile's %zu return addresses", misses,
                       count);
}

bool build_check(const struct found_file *found, const struct symdb *db, uint32_t mapping,
                 const struct call_sites *calls, struct status *st) {
    struct program program = {.fd = folders_open_file(found, st)};
    if (program.fd < 0)
        return status_wrap(st, "%.200s", found->path);
    struct elf_file file;
    bool ok = elf_file_open(&file, program.fd, ELF_C_READ, st) &&
              layout_read_loads(file.elf, &program.loads, st);
    program.machine = file.header.e_machine;
    if (ok)
        ok = check_range(&program, &db->mappings.at[mapping], st) &&
             check_calls(&program, db, mapping, calls, st);
    vec_release(&program.loads);
    elf_file_close(&file);
    (void)close(program.fd);
    if (ok)
        return true;
    if (st->code == STATUS_FAILED_PRECONDITION)
        return status_wrap(st, "%.200s is not the build that was profiled", found->path);
    if (st->code == STATUS_INVALID_ARGUMENT) /* it was sound when it was found */
        st->code = STATUS_UNAVAILABLE;
    return status_wrap(st, "%.200s", found->path);
}

static bool check_mappings(struct folders *folders, const struct symdb *db, struct status *st) {
    struct call_sites calls = {0};
    bool ok = build_check_list_calls(db, &calls, st);
    for (uint32_t i = 1; ok && i < db->mappings.len; i++) {
        const struct mapping *mapping = &db->mappings.at[i];
        struct str name = folders_name_of(db->strings.at[mapping->file]);
        struct found_file program;
        if (db->strings.at[mapping->build_id].len)
            continue;
        enum folders_match match = folders_find_name(folders, name, &program);
        if (match == FOLDERS_FOUND)
            ok = build_check(&program, db, i, &calls, st);
        else if (match != FOLDERS_NONE)
            ok = status_fail(st, STATUS_FAILED_PRECONDITION, "%.*s: %s", STR_ARG(name),
                             folders_explain(match));
    }
    vec_release(&calls);
    return ok;
}

static bool check_profile(struct folders *folders, const struct profile *profile,
                          struct status *st) {
    struct symdb *db = symdb_new(st);
    uint32_t *stacks = db ? mem_array_raw(profile->samples.len, sizeof *stacks, st) : NULL;
    for (size_t i = 0; stacks && i < profile->samples.len; i++)
        stacks[i] = 1;
    bool ok =
        stacks && symdb_import_samples(db, profile, stacks, st) && check_mappings(folders, db, st);
    mem_free(stacks);
    symdb_free(db);
    return ok;
}

bool build_check_add_ids(struct folders *folders, struct profile *profile, struct status *st) {
    if (!check_profile(folders, profile, st))
        return false;
    for (size_t i = 1; i < profile->mappings.len; i++) {
        struct mapping *mapping = &profile->mappings.at[i];
        struct str name = folders_name_of(profile_str(profile, mapping->file));
        struct found_file program;
        if (!profile_str(profile, mapping->build_id).len &&
            folders_find_name(folders, name, &program) == FOLDERS_FOUND &&
            !profile_add_string(profile, str_from(build_id_format(&program.id).text),
                                &mapping->build_id, st))
            return false;
    }
    return true;
}
