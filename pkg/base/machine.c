#include "pkg/base/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pkg/base/size.h"
#include "pkg/base/str.h"

#define CGROUPS "/sys/fs/cgroup"

/* Reads a file of /proc or /sys, which the kernel gives in one read. Empty if there is none. It
 * must not allocate, as the allocator calls machine_resident. */
static struct str read_small(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return STR("");
    ssize_t got = read(fd, text, size);
    (void)close(fd);
    return str_trim(str_bytes(text, got < 0 ? 0 : (size_t)got));
}

/* Fills `numbers` from the file's first words. False if there are too few, or one says "max". */
static bool read_numbers(const char *directory, const char *name, uint64_t *numbers, size_t count) {
    char path[PATH_MAX], text[160];
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path)
        return false;
    struct str rest = read_small(path, text, sizeof text), word;
    for (size_t i = 0; i < count; i++) {
        (void)str_cut(rest, ' ', &word, &rest);
        if (!str_to_u64(word, &numbers[i]))
            return false;
    }
    return true;
}

/* What the cgroup in `directory` allows, or SIZE_MAX. Versions 1 and 2 name their files apart. */
typedef size_t group_limit(const char *directory);

/* Past memory.high a process is not killed, but slowed to a crawl. */
static size_t group_memory(const char *directory) {
    static const char *const files[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    size_t limit = SIZE_MAX;
    uint64_t bytes;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (read_numbers(directory, files[i], &bytes, 1))
            limit = size_min(limit, bytes);
    return limit;
}

static size_t group_cores(const char *directory) {
    uint64_t time[2]; /* the quota, and its period */
    bool found = read_numbers(directory, "cpu.max", time, 2) ||
                 (read_numbers(directory, "cpu.cfs_quota_us", &time[0], 1) &&
                  read_numbers(directory, "cpu.cfs_period_us", &time[1], 1));
    return found && time[0] && time[1] ? (time[0] - 1) / time[1] + 1 : SIZE_MAX;
}

/* The limit of every group above ours binds too. In a container only the root may be visible. */
static size_t hierarchy_limit(const char *mount, struct str group, group_limit *read_limit) {
    size_t limit = SIZE_MAX;
    for (size_t end = group.len; end != STR_NONE; end = str_find_last(group, STR("/"))) {
        char directory[PATH_MAX];
        group = str_slice(group, 0, end);
        if (snprintf(directory, sizeof directory, CGROUPS "/%s%.*s", mount, (int)group.len,
                     group.ptr) < (int)sizeof directory)
            limit = size_min(limit, read_limit(directory));
    }
    return limit;
}

static bool lists(struct str controllers, const char *controller) {
    for (struct str name; controllers.len;) {
        (void)str_cut(controllers, ',', &name, &controllers);
        if (str_is(name, controller))
            return true;
    }
    return false;
}

static size_t cgroup_limit(const char *controller, group_limit *read_limit) {
    char text[16 * 1024];
    size_t limit = SIZE_MAX;
    for (struct str rest = read_small("/proc/self/cgroup", text, sizeof text), line; rest.len;) {
        (void)str_cut(rest, '\n', &line, &rest);
        struct str id, controllers, group; /* version 2 lists no controllers */
        if (str_cut(line, ':', &id, &group) && str_cut(group, ':', &controllers, &group) &&
            (!controllers.len || lists(controllers, controller)))
            limit = size_min(limit,
                             hierarchy_limit(controllers.len ? controller : "", group, read_limit));
    }
    return limit;
}

unsigned machine_cores(void) {
    cpu_set_t set;
    int cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
    return (unsigned)size_min((size_t)cores, cgroup_limit("cpu", group_cores));
}

size_t machine_memory(void) {
    size_t limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    struct rlimit data;
    if (getrlimit(RLIMIT_DATA, &data) == 0)
        limit = size_min(limit, data.rlim_cur);
    return size_min(limit, cgroup_limit("memory", group_memory));
}

struct resident machine_resident(void) {
    uint64_t pages[3]; /* mapped, resident, and resident from files */
    if (!read_numbers("/proc/self", "statm", pages, 3) || pages[2] > pages[1])
        return (struct resident){0};
    size_t size = (size_t)getpagesize();
    return (struct resident){.all = pages[1] * size, .own = (pages[1] - pages[2]) * size};
}
