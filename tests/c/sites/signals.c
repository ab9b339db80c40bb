/* Sleeps and polls between bursts of work, and counts what a sampler could disturb. With `early` or
 * `late` it takes SIGURG for itself, before or after MPI_Init. With `blocked` it lets signals in only
 * while it polls. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

static volatile sig_atomic_t urgent, ticks;

static void count(int signal) { *(signal == SIGURG ? &urgent : &ticks) += 1; }

__attribute__((noinline)) static void work(void) {
    for (volatile int step = 0; step < 100000; step++) {}
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int interrupted = 0, found_default = 1;
    if (!strcmp(mode, "early")) signal(SIGURG, count);
    MPI_Init(NULL, NULL);
    if (!strcmp(mode, "late")) found_default = signal(SIGURG, count) == SIG_DFL;
    if (!strcmp(mode, "profiled")) {
        signal(SIGPROF, count);
        setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    }
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, strcmp(mode, "blocked") ? NULL : &all, &usual);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 2;) {
        work();
        interrupted += nanosleep(&(struct timespec){0, 20000}, NULL) && errno == EINTR;
        interrupted += poll(NULL, 0, 0) && errno == EINTR;
        interrupted += ppoll(NULL, 0, &(struct timespec){0, 1000}, &usual) && errno == EINTR;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    raise(SIGURG);
    printf("interrupted %d, urgent %d, default %d, ticked %d\n", interrupted, urgent, found_default, ticks > 0);
    return MPI_Finalize();
}
