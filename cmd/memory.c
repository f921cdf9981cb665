#include "cmd/memory.h"

#include <limits.h>
#include <malloc.h>

#include "pkg/base/machine.h"
#include "pkg/base/mem.h"
#include "pkg/base/mem_spare.h"
#include "pkg/base/size.h"

enum {
    MIB = 1 << 20,
    UNCOUNTED = 32 * MIB,      /* code, stacks, and what gRPC, OpenSSL and curl allocate */
    LARGEST_REUSED = 32 * MIB, /* that malloc can be told to */
    MOST_SPARE = 256 * MIB,
};

/* An eighth is left for memory that is freed, but that malloc cannot give back. */
static void limit_heap(size_t bytes) {
    mem_set_limit(bytes - bytes / 8 - size_min(UNCOUNTED, bytes / 2));
}

size_t memory_limit_apply(size_t bytes) {
    if (!bytes)
        bytes = machine_memory();
    limit_heap(bytes);

    /* A query's arrays should come from memory that the last one left, as a page fault costs more
     * than adding up the page; but what is kept must stay small beside the limit. */
    size_t arenas = size_min(machine_cores(), 8);
    size_t kept = size_min(bytes / 16 / arenas, 2 * (size_t)MEM_LARGE);
    mem_spare_set_room(size_min(bytes / 16 - kept * arenas, MOST_SPARE));
    (void)mallopt(M_ARENA_MAX, (int)arenas);
    (void)mallopt(M_MMAP_THRESHOLD, (int)(kept / 2));
    (void)mallopt(M_TRIM_THRESHOLD, (int)kept);
    return bytes;
}

/* While the process can open no file, every limit seems lifted. So a change must be seen twice, at
 * times when /proc can be read. */
size_t memory_limit_look(struct memory_watch *watch) {
    size_t before = watch->seen;
    watch->seen = machine_memory();
    if (watch->seen == watch->limit || watch->seen != before || !machine_resident().all)
        return 0;
    return watch->seen;
}

bool memory_limit_change(struct memory_watch *watch, size_t bytes) {
    limit_heap(bytes);
    /* Asking for a byte has the caches give up what no longer fits. */
    bool fits = mem_charge(1, &(struct status){0});
    if (fits)
        mem_discharge(1);
    if (fits || bytes > watch->limit)
        watch->limit = bytes;
    limit_heap(watch->limit);
    mem_spare_release(SIZE_MAX);
    (void)malloc_trim(0);
    return watch->limit == bytes;
}

void memory_favour_speed(void) {
    (void)mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED);
    (void)mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

/* The counted heap asks for huge pages under a large block. Once that is freed, untouched, the
 * small ones are cut from the same addresses. */
void memory_prepare_thread(void) {
    static _Thread_local bool is_prepared;
    if (is_prepared)
        return;
    is_prepared = true;
    struct status ignored; /* it only stays slower */
    mem_free(mem_array_raw(LARGEST_REUSED - MIB, 1, &ignored));
}
