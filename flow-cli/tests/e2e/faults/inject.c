// An LD_PRELOAD library that injects a fault at one of the calls by which a process changes its store.
// strace counts calls per thread, so it cannot select every call of a multithreaded process.
//
// FAULT_INDEX  the zero-based index of the call
// FAULT_CALLS  "syncs" counts only fsync and fdatasync
// FAULT_KIND   "kill" sends SIGKILL before the call; "full" fails it and each later write with ENOSPC
//
// The file `fault-injected` is created in the working directory when the index is reached.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum call_kind { ALLOCATES, FREES, SYNCS };

static atomic_long call_count;
static long fault_index;
static bool counts_only_syncs;
static bool kills;

__attribute__((constructor)) static void read_settings(void) {
    fault_index = atol(getenv("FAULT_INDEX"));
    counts_only_syncs = strcmp(getenv("FAULT_CALLS"), "syncs") == 0;
    kills = strcmp(getenv("FAULT_KIND"), "kill") == 0;
    // The processes of tasks run without the library.
    unsetenv("LD_PRELOAD");
}

// Returns whether the call on `path` must fail.
static bool check_path(const char *path, enum call_kind kind) {
    if (!strstr(path, "/.flow")) return false;
    if ((kind == SYNCS || !counts_only_syncs) && call_count++ >= fault_index) {
        close(open("fault-injected", O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
        if (kills) kill(getpid(), SIGKILL);
    }
    if (kind != ALLOCATES || call_count <= fault_index) return false;
    errno = ENOSPC;
    return true;
}

static bool check_descriptor(int descriptor, enum call_kind kind) {
    char link[32];
    char path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && check_path(path, kind);
}

ssize_t write(int descriptor, const void *bytes, size_t size) {
    return check_descriptor(descriptor, ALLOCATES) ? -1 : syscall(SYS_write, descriptor, bytes, size);
}

ssize_t writev(int descriptor, const struct iovec *vectors, int count) {
    return check_descriptor(descriptor, ALLOCATES) ? -1 : syscall(SYS_writev, descriptor, vectors, count);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    return check_descriptor(descriptor, ALLOCATES) ? -1 : syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}

int ftruncate(int descriptor, off_t size) {
    return check_descriptor(descriptor, FREES) ? -1 : syscall(SYS_ftruncate, descriptor, size);
}

ssize_t pwrite64(int, const void *, size_t, off64_t) __attribute__((alias("pwrite")));
int ftruncate64(int, off64_t) __attribute__((alias("ftruncate")));

// A killed process loses no written data, so the tests omit the sync itself, which is slow.
int fsync(int descriptor) {
    return check_descriptor(descriptor, SYNCS) ? -1 : 0;
}

int fdatasync(int) __attribute__((alias("fsync")));

int mkdir(const char *path, mode_t mode) {
    bool is_new = access(path, F_OK) != 0;
    return is_new && check_path(path, ALLOCATES) ? -1 : syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

int rename(const char *from, const char *to) {
    return check_path(to, FREES) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path) {
    return check_path(path, FREES) ? -1 : unlinkat(AT_FDCWD, path, 0);
}
