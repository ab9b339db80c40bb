#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>

#include "suite.h"

int rank, ranks, left, right;
int outbox[ROOM], inbox[ROOM];
MPI_Datatype pair;

static FILE *expected, *seen;
static char current[200];

/* Looked up, so that the same program runs without the profiler. */
static void call_profiler(const char *function, const char *name) {
    void (*found)(const char *) = dlsym(RTLD_DEFAULT, function);
    if (found) found(name);
}

void begin_region(const char *name) { call_profiler("mpiscope_region_begin", name); }
void end_region(const char *name) { call_profiler("mpiscope_region_end", name); }

static void end_case(void) {
    if (!current[0]) return;
    end_region(current);
    unsigned digest = 0;
    for (int i = 0; i < ROOM; i++) digest = digest * 31 + inbox[i];
    see("inbox", digest);
}

void begin_case(const char *format, ...) {
    end_case();
    va_list arguments;
    va_start(arguments, format);
    int length = vsprintf(current, format, arguments);
    va_end(arguments);
    sprintf(current + length, " on rank %d", rank);
    for (int i = 0; i < ROOM; i++) outbox[i] = 1000 * rank + i, inbox[i] = rank - i;
    begin_region(current);
    fflush(seen);
}

void expect_in(const char *region, const char *function, int calls, long long in, long long out) {
    fprintf(expected, "path\t%s/%s\t%d\t%lld\t%lld\n", region, function, calls, in, out);
}

void expect(const char *function, int calls, long long bytes_in, long long bytes_out) {
    expect_in(current, function, calls, bytes_in, bytes_out);
}

void sent(int to, long long bytes) { fprintf(expected, "sent\t%d to %d\t1\t%lld\n", rank, to, bytes); }
void got(int from, long long bytes) { fprintf(expected, "got\t%d to %d\t1\t%lld\n", from, rank, bytes); }

void got_block(int from, long long bytes) {
    if (bytes) fprintf(expected, "block\t%d to %d\t1\t%lld\n", from, rank, bytes);
}

void expect_on(const char *communicator, int calls, long long bytes_in, long long bytes_out) {
    fprintf(expected, "on\t%s\t%d\t%lld\t%lld\n", communicator, calls, bytes_in, bytes_out);
}

void see(const char *what, long long value) { fprintf(seen, "%s: %s %lld\n", current, what, value); }

void see_status(const MPI_Status *status) {
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    see("source", status->MPI_SOURCE);
    see("tag", status->MPI_TAG);
    see("bytes", bytes);
}

void require(int holds, const char *condition) {
    if (holds) return;
    fprintf(stderr, "%s: not true: %s\n", current, condition);
    MPI_Abort(WORLD, 1);
}

static FILE *own_file(const char *stem) {
    char name[40];
    sprintf(name, "%s.%d", stem, rank);
    return fopen(name, "w");
}

int main(int argc, char **argv) {
#define SCENARIO(name, level) {#name, name, level}
    const struct {
        const char *name;
        void (*run)(void);
        int thread_level;
    } scenarios[] = {
        SCENARIO(collectives, MPI_THREAD_SINGLE),  SCENARIO(point_to_point, MPI_THREAD_SINGLE),
        SCENARIO(completion, MPI_THREAD_SINGLE),   SCENARIO(errors, MPI_THREAD_SINGLE),
        SCENARIO(one_sided, MPI_THREAD_SINGLE),    SCENARIO(files, MPI_THREAD_SINGLE),
        SCENARIO(control, MPI_THREAD_SINGLE),      SCENARIO(huge_message, MPI_THREAD_SINGLE),
        SCENARIO(threads, MPI_THREAD_MULTIPLE),    SCENARIO(steady_memory, MPI_THREAD_MULTIPLE),
        SCENARIO(by_communicator, MPI_THREAD_SINGLE),
        {NULL, NULL, MPI_THREAD_SINGLE},
    }, *chosen = scenarios;
    while (chosen->name && strcmp(chosen->name, argv[1])) chosen++;
    /* Any other argument is a seed. The request table works differently with threads. */
    unsigned seed = atoi(argv[1]);
    int wanted = seed % 2 ? MPI_THREAD_MULTIPLE : chosen->thread_level, provided;

    MPI_Init_thread(&argc, &argv, wanted, &provided);
    REQUIRE(provided >= wanted && (chosen->run || seed));
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    expected = own_file("expected"), seen = own_file("seen");
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);

    chosen->run ? chosen->run() : random_program(seed);

    end_case();
    fclose(expected), fclose(seen);
    MPI_Type_free(&pair);
    return MPI_Finalize();
}
