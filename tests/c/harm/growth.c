/* `growth KIND N [M]` makes N of something, and prints its CPU time and its peak memory.
 * With ROOM_MIB, only that much more address space is left: from the start, or with LATE for the end. */
#include "harm.h"

#include <time.h>

static int rank, size, names_each;
static pthread_barrier_t all_threads;

static long field_of(const char *name) {
    char line[200];
    long value = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, name, strlen(name))) value = atol(line + strlen(name));
    fclose(status);
    return value;
}

static void cap_memory(void) {
    if (getenv("ROOM_MIB"))
        setrlimit(RLIMIT_AS, &(struct rlimit){(field_of("VmSize:") + atol(getenv("ROOM_MIB")) * 1024) * 1024, RLIM_INFINITY});
}

static void region_named(long number, int has_calls) {
    char name[32];
    sprintf(name, "block %ld", number);
    begin(name);
    if (has_calls) {
        begin("halo");
        MPI_Sendrecv_replace(&number, 1, MPI_LONG, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE);
        end("halo");
        sum_over(MPI_COMM_SELF, 1);
    }
    end(name);
}

static void *many_names(void *unused) {
    for (int visit = 0; visit < 3 * names_each; visit++) region_named(visit % names_each, 0);
    pthread_barrier_wait(&all_threads);
    return NULL;
}

static void many_threads(long count) {
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_barrier_init(&all_threads, NULL, count);
    for (long at = 0; at < count; at++)
        if (pthread_create(&threads[at], &small, many_names, NULL)) exit(50);
    for (long at = 0; at < count; at++) pthread_join(threads[at], NULL);
}

static void many_requests(long count, int polls) {
    MPI_Request *requests = calloc(count, sizeof *requests);
    int *values = calloc(count, sizeof *values), index, flag;
    for (long at = 0; at < count; at++)
        polls ? MPI_Issend(&values[at], 1, MPI_INT, rank, 0, WORLD, &requests[at])
              : MPI_Irecv(&values[at], 1, MPI_INT, rank, 0, WORLD, &requests[at]);
    for (int poll = 0; poll < polls; poll++) MPI_Testany(count, requests, &index, &flag, MPI_STATUS_IGNORE);
    for (long at = 0; at < count; at++)
        polls ? MPI_Recv(&flag, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE) : MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    const char *kind = argv[1];
    long count = atol(argv[2]);
    int provided, other = argc > 3 ? atoi(argv[3]) : 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (!getenv("LATE")) cap_memory();
    clock_t start = clock();
    names_each = other;
    if (!strcmp(kind, "threads")) many_threads(count);
    if (!strcmp(kind, "requests")) many_requests(count, other);
    for (long at = 0; at < count; at++) {
        MPI_Comm copy;
        if (!strcmp(kind, "names")) region_named(at, 0);
        if (!strcmp(kind, "steps")) region_named(at * size + rank, 1);
        if (!strcmp(kind, "copies")) MPI_Comm_dup(WORLD, &copy), MPI_Comm_free(&copy);
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    if (getenv("LATE")) cap_memory();
    MPI_Finalize();
    if (rank == 0) printf("done %f %ld\n", seconds, field_of("VmHWM:"));
    return 0;
}
