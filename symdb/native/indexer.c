/* The child has the file as its standard input, and any supplement as descriptor 3. It writes one
 * byte, a status code, and then the table or the message. */
#include "symdb/native/indexer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pkg/base/machine.h"
#include "pkg/base/size.h"
#include "pkg/sys/child.h"
#include "pkg/sys/confine.h"
#include "pkg/sys/file.h"
#include "pkg/sys/metrics.h"
#include "symdb/native/elf/index.h"

#define CHILD_WORD "--index-symbols"
#define TIMEOUT (5 * CLOCK_MINUTE)

enum {
    SUPPLEMENT_FD = 3,
    LEAST_MEMORY = 32 << 20,
    MEMORY_PER_BYTE = 64, /* DWARF may be compressed twice over */
};

METRIC(indexed_files, METRIC_COUNTER, "fornax_symbols_indexed_total",
       "Files that were read for their names, by outcome: indexed or failed.", "outcome");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t vacated = PTHREAD_COND_INITIALIZER;
static bool is_taken;

static bool take_turn(const struct cancel *cancel, struct status *st) {
    const struct cancel *outer = cancel_set_current(cancel);
    bool ok = true;
    pthread_mutex_lock(&lock);
    while (ok && is_taken)
        ok = cancel_wait(&vacated, &lock, st);
    is_taken |= ok;
    pthread_mutex_unlock(&lock);
    cancel_set_current(outer);
    return ok;
}

static void end_turn(void) {
    pthread_mutex_lock(&lock);
    is_taken = false;
    pthread_cond_broadcast(&vacated);
    pthread_mutex_unlock(&lock);
}

static size_t size_of(int fd) {
    struct stat about;
    return fd < 0 || fstat(fd, &about) ? 0 : (size_t)about.st_size;
}

/* The child shares our cgroup, so what it may take is counted as ours. */
static size_t memory_for(int file, int supplement) {
    size_t most = mem_limit() ? mem_limit() / 3 : machine_memory() / 2;
    return size_min(LEAST_MEMORY + MEMORY_PER_BYTE * (size_of(file) + size_of(supplement)), most);
}

static bool blame_file(size_t memory, struct status *st) {
    struct status cause = *st;
    if (str_contains(str_from(cause.message), STR("memory")))
        return status_fail(st, STATUS_OUT_OF_RANGE,
                           "reading it takes more than the %zu MiB of memory that it may have, "
                           "which is at most a third of --memory-limit",
                           memory >> 20);
    if (cause.code == STATUS_INTERNAL)
        status_set(st, STATUS_INVALID_ARGUMENT, "its reader failed: %s", cause.message);
    return false;
}

static bool run_child(int file, int supplement, size_t memory, const struct cancel *cancel,
                      struct buf *out, struct status *st) {
    char limit[24], libraries[4096];
    (void)snprintf(limit, sizeof limit, "%zu", memory);
    const char *path = getenv("LD_LIBRARY_PATH"); /* NOLINT(concurrency-mt-unsafe) */
    (void)snprintf(libraries, sizeof libraries, "LD_LIBRARY_PATH=%s", path ? path : "");
    struct child_options options = {
        .arguments = (const char *const[]){"/proc/self/exe", CHILD_WORD, limit,
                                           supplement < 0 ? NULL : "supplement", NULL},
        .environment = (const char *const[]){path ? libraries : NULL, NULL},
        .files = (const int[]){file, supplement},
        .file_count = supplement < 0 ? 1 : 2,
        .max_output = memory,
        .timeout = TIMEOUT,
        .cancel = cancel};
    if (child_run(&options, out, st))
        return true;
    if (st->code == STATUS_DEADLINE_EXCEEDED && cancel_check(cancel, &(struct status){0}))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "reading it takes over %d minutes",
                           (int)(TIMEOUT / CLOCK_MINUTE));
    return st->code == STATUS_INTERNAL && blame_file(memory, st);
}

static bool take_output(size_t memory, struct indexed *out, struct status *st) {
    struct str output = buf_view(&out->output), rest = str_slice(output, 1, output.len);
    if (output.len && output.ptr[0] != STATUS_OK) {
        status_set(st, STATUS_INVALID_ARGUMENT, "%.*s", (int)size_min(rest.len, 400), rest.ptr);
        return blame_file(memory, st);
    }
    out->table = rest;
    if (table_check(&out->footer, rest, st))
        return true;
    if (st->code != STATUS_RESOURCE_EXHAUSTED)
        st->code = STATUS_INVALID_ARGUMENT;
    return false;
}

bool indexer_run(int file, int supplement, const struct cancel *cancel, struct indexed *out,
                 struct status *st) {
    *out = (struct indexed){0};
    size_t memory = memory_for(file, supplement);
    if (!take_turn(cancel, st))
        return false;
    bool ok = mem_charge(memory, st);
    if (ok) {
        ok = run_child(file, supplement, memory, cancel, &out->output, st) &&
             take_output(memory, out, st);
        mem_discharge(memory);
    }
    end_turn();
    metric_add(&indexed_files, 1, METRIC_LABELS(ok ? STR("indexed") : STR("failed")));
    return ok;
}

void indexed_release(struct indexed *indexed) {
    buf_release(&indexed->output);
    table_footer_release(&indexed->footer);
}

void indexer_serve(int argc, char **argv) {
    uint64_t memory;
    if (argc < 3 || strcmp(argv[1], CHILD_WORD) != 0 || !str_to_u64(str_from(argv[2]), &memory))
        return;
    struct status st = {0};
    struct elf_file file, supplement;
    struct buf table = {0};
    bool has_supplement = argc > 3;
    bool ok =
        confine_self(memory, TIMEOUT, &st) &&
        elf_file_open(&file, STDIN_FILENO, ELF_C_READ_MMAP, &st) &&
        (!has_supplement || elf_file_open(&supplement, SUPPLEMENT_FD, ELF_C_READ_MMAP, &st)) &&
        index_file(&file, has_supplement ? &supplement : NULL, &table, &st);
    char code = (char)(ok ? STATUS_OK : st.code);
    struct str said = ok ? buf_view(&table) : str_from(st.message);
    struct status ignored;
    _exit(!file_write(STDOUT_FILENO, str_bytes(&code, 1), &ignored) ||
          !file_write(STDOUT_FILENO, said, &ignored));
}
