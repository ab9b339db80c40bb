/* A bad disk, for the profiler's files alone. DISK is `full`, `stuck`, or the seconds that a sync takes. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_on(const char *disk, int file) {
    char link[64], path[4096] = {0};
    const char *chosen = getenv("DISK");
    if (file <= 2 || !chosen || (disk && strcmp(chosen, disk))) return 0;
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/mpiscope-out/");
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (is_on("full", file)) return errno = ENOSPC, -1;
    if (is_on("stuck", file)) sleep(3600);
    return syscall(SYS_write, file, bytes, count);
}

int fdatasync(int file) {
    if (is_on(NULL, file)) sleep(atoi(getenv("DISK")));
    return 0;
}
