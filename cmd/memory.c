#include "cmd/memory.h"

#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pkg/base/mem.h"
#include "pkg/base/pool.h"
#include "pkg/base/str.h"

enum {
    MIB = 1 << 20,
    UNCOUNTED = 32 * MIB, /* code, stacks, and what gRPC, OpenSSL and curl allocate */
    LARGEST_REUSED = 32 * MIB,
};

static size_t least_of(size_t a, size_t b) {
    return a < b ? a : b;
}

/* SIZE_MAX if there is no such file, or it says "max". */
static size_t read_limit(const char *root, struct str group, const char *name) {
    char path[PATH_MAX], line[32] = "";
    (void)snprintf(path, sizeof path, "%s%.*s/%s", root, (int)group.len, group.ptr, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return SIZE_MAX;
    uint64_t limit;
    bool found = fgets(line, sizeof line, file) && str_to_u64(str_trim(str_from(line)), &limit);
    (void)fclose(file);
    return found ? limit : SIZE_MAX;
}

/* The limit of every group above ours binds too. In a container only the root may be visible. */
static size_t hierarchy_limit(const char *root, struct str group, const char *name) {
    size_t limit = read_limit(root, group, name);
    for (size_t slash; (slash = str_find_last(group, STR("/"))) != STR_NONE;) {
        group = str_slice(group, 0, slash);
        limit = least_of(limit, read_limit(root, group, name));
    }
    return limit;
}

static size_t cgroup_limit(void) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return SIZE_MAX;
    size_t limit = SIZE_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) { /* ID:CONTROLLERS:GROUP */
        struct str id, controllers, group;
        if (!str_cut(str_trim(str_from(line)), ':', &id, &group) ||
            !str_cut(group, ':', &controllers, &group))
            continue;
        if (!controllers.len)
            limit = least_of(limit, hierarchy_limit("/sys/fs/cgroup", group, "memory.max"));
        else if (str_contains(controllers, STR("memory")))
            limit = least_of(
                limit, hierarchy_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
    (void)fclose(file);
    return limit;
}

static size_t machine_limit(void) {
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    struct rlimit data;
    if (getrlimit(RLIMIT_DATA, &data) == 0)
        limit = least_of(limit, data.rlim_cur);
    return least_of(limit, cgroup_limit());
}

size_t memory_limit_apply(size_t bytes) {
    if (!bytes)
        bytes = machine_limit();
    /* An eighth is left for memory that is freed, but that malloc cannot give back. */
    mem_set_limit(bytes - bytes / 8 - least_of(UNCOUNTED, bytes / 2));

    /* A query's arrays should come from memory that the last one left, as a page fault costs more
     * than adding up the page; but what each arena keeps must stay small beside the limit. */
    size_t arenas = least_of(pool_machine_cores(), 8);
    size_t kept = least_of(bytes / 16 / arenas, 2 * LARGEST_REUSED);
    (void)mallopt(M_ARENA_MAX, (int)arenas);
    (void)mallopt(M_MMAP_THRESHOLD, (int)(kept / 2));
    (void)mallopt(M_TRIM_THRESHOLD, (int)kept);
    return bytes;
}

void memory_favour_speed(void) {
    (void)mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED);
    (void)mallopt(M_TRIM_THRESHOLD, INT_MAX);
}
