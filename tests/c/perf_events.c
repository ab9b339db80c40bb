/* Preloaded, it makes the kernel's perf events look as the variable PERF says: `forbidden`; `no-counters`;
   or `clock-counters`, with which instructions and cycles both count a thread's nanoseconds. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static long (*next)(long, ...);

__attribute__((constructor)) static void look_up(void) { next = dlsym(RTLD_NEXT, "syscall"); }

long syscall(long number, ...) {
    long given[6];
    va_list list;
    va_start(list, number);
    for (int at = 0; at < 6; at++) given[at] = va_arg(list, long);
    if (!next) look_up();
    if (number == SYS_perf_event_open) {
        struct perf_event_attr *event = (void *)given[0];
        if (!strcmp(getenv("PERF"), "forbidden")) return errno = EACCES, -1;
        if (event->type == PERF_TYPE_HARDWARE) {
            if (!strcmp(getenv("PERF"), "no-counters")) return errno = ENOENT, -1;
            event->type = PERF_TYPE_SOFTWARE, event->config = PERF_COUNT_SW_TASK_CLOCK;
        }
    }
    return next(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
