/* Runs its arguments under a seccomp filter that kills for perf_event_open, as systemd's may. Without
   arguments, it succeeds if this process is under no filter and may use perf events. */
#include <linux/perf_event.h>

#include "filter.h"

int main(int argc, char **argv) {
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .exclude_kernel = 1};
    if (argc == 1) return prctl(PR_GET_SECCOMP) || syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) < 0;
    forbid_perf_events();
    return execvp(argv[1], argv + 1);
}
