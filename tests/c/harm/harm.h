/* Programs that must behave alike with and without the preload library. They link nothing of ours. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

void mpiscope_region_begin(const char *name) __attribute__((weak));
void mpiscope_region_end(const char *name) __attribute__((weak));

static inline void begin(const char *name) {
    if (mpiscope_region_begin) mpiscope_region_begin(name);
}

static inline void end(const char *name) {
    if (mpiscope_region_end) mpiscope_region_end(name);
}

static inline int sum_over(MPI_Comm comm, int value) {
    int sum;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

/* Safe in a signal handler. */
static inline void write_file(const char *name, const char *text) {
    int file = open(name, O_CREAT | O_WRONLY | O_APPEND, 0644);
    if (write(file, text, strlen(text)) < 0) _exit(99);
    close(file);
}

static inline void without_core_dumps(void) { setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); }
