/* Gives a process the clock of another host: 5 s ahead, and a tenth fast. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    static int (*real)(clockid_t, struct timespec *);
    static long long first_ns;
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, now);
    if (result == 0 && clock == CLOCK_MONOTONIC) {
        long long ns = now->tv_sec * 1000000000LL + now->tv_nsec;
        if (!first_ns) first_ns = ns;
        ns += 5000000000LL + (ns - first_ns) / 10;
        *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return result;
}
