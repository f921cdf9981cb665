#include "pkg/sys/confine.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"

enum {
    OWN_MEMORY = 16 << 20, /* of the program and its libraries, before it reads anything */
    NICENESS = 5,
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { IS_SANITIZED = 1 };
#else
enum { IS_SANITIZED = 0 };
#endif

#if defined(__x86_64__) || defined(__aarch64__)
#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* An emulator such as QEMU refuses the filter, and only the resource limits then apply. */
static void filter_calls(void) {
    // clang-format off
    struct sock_filter steps[] = {
        LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0), REFUSE,
        LOAD(nr),
        ALLOW(brk), ALLOW(mmap), ALLOW(mremap), ALLOW(munmap), ALLOW(madvise), ALLOW(sysinfo),
        ALLOW(fstat), ALLOW(newfstatat), ALLOW(fcntl), ALLOW(pread64), ALLOW(write),
        ALLOW(clock_gettime), ALLOW(futex), ALLOW(getrandom), ALLOW(exit_group),
        REFUSE,
    };
    // clang-format on
    (void)prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    (void)prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps});
}
#else
static void filter_calls(void) {
}
#endif

bool confine_self(size_t memory, int64_t cpu_time, struct status *st) {
    const struct {
        int resource;
        rlim_t most;
    } limits[] = {
        {RLIMIT_DATA, IS_SANITIZED ? RLIM_INFINITY : memory + OWN_MEMORY},
        {RLIMIT_CPU, (rlim_t)(cpu_time / CLOCK_SECOND)},
        {RLIMIT_NOFILE, 0},
        {RLIMIT_NPROC, 0},
        {RLIMIT_FSIZE, 0},
        {RLIMIT_CORE, 0},
    };
    mem_set_limit(memory);
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)setpriority(PRIO_PROCESS, 0, NICENESS);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct rlimit limit = {0};
        (void)getrlimit(limits[i].resource, &limit);
        limit.rlim_max = limit.rlim_max < limits[i].most ? limit.rlim_max : limits[i].most;
        limit.rlim_cur = limit.rlim_max;
        if (setrlimit(limits[i].resource, &limit))
            return status_fail(st, STATUS_INTERNAL, "cannot set a limit: %s", strerror(errno));
    }
    if (!IS_SANITIZED)
        filter_calls();
    return true;
}
