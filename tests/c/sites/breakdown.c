// Each case spends a known amount of one kind of time. Rank 0 prints the CPU time of its part.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

APART static void write_output(void) {
    int file = open("output", O_WRONLY | O_CREAT, 0600);
    for (long value = 0; value < 400000; value++)
        if (write(file, &value, 8) != 8) abort();
    close(file);
}

APART static void interpolate(void) {
    for (long end_ns = cpu_ns() + 12000000; cpu_ns() < end_ns;)
        for (volatile int cell = 0; cell < 20000; cell++) continue;
}

APART static void put_on_disk(FILE *file) {
    for (long end_ns = cpu_ns() + 8000000; cpu_ns() < end_ns;)
        for (int line = 0; line < 200; line++) fprintf(file, "%100d\n", line);
}

// Of each of these two, 40% is the writing itself.
APART static void save_fields(FILE *file) {
    interpolate();
    put_on_disk(file);
    fflush(file);
}

APART static void solve_and_save(FILE *file) {
    interpolate();
    put_on_disk(file);
    rewind(file);
}

APART static void wait_for_device(void) {
    if (usleep(80000)) abort();
}

static void meet_by_polling(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(200)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

// Both messages have one size, and the partner is the rank itself, so none is ever waited for.
static void mix_datatypes(int rank) {
    enum { COUNT = 200000 };
    static double from[2 * COUNT], to[2 * COUNT];
    MPI_Datatype strided;
    MPI_Type_vector(COUNT, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    for (int step = 0; step < 150; step++) {
        MPI_Sendrecv(from, 1, strided, rank, 0, to, 1, strided, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(from, COUNT, MPI_DOUBLE, rank, 0, to, COUNT, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void stream_messages(int rank) {
    static char data[1024];
    for (int step = 0; step < 30000; step++)
        if (rank == 0) MPI_Send(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Rank 1 has a little work of its own for each message, and otherwise waits.
static void store_snapshots(int rank) {
    static char data[1 << 16];
    FILE *file = rank == 1 ? fopen("snapshots", "w") : NULL;
    for (int step = 0; step < 8; step++) {
        if (rank == 0) {
            wait_for_device();
            MPI_Send(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            fwrite(data, sizeof data, 1, file);
            usleep(10000);
        }
    }
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long start_ns = cpu_ns();
    if (!strcmp(argv[1], "writes") && rank == 0) write_output();
    if (!strcmp(argv[1], "packs")) mix_datatypes(rank);
    if (!strcmp(argv[1], "stores")) store_snapshots(rank);
    if (!strcmp(argv[1], "streams")) stream_messages(rank);
    FILE *nowhere = fopen("/dev/null", "w");
    for (int step = 0; step < 50 && !strcmp(argv[1], "saves"); step++) save_fields(nowhere);
    for (int step = 0; step < 50 && !strcmp(argv[1], "solves"); step++) solve_and_save(nowhere);
    for (int step = 0; step < 8 && !strcmp(argv[1], "sleeps"); step++) {
        if (rank == 1) wait_for_device();
        meet_by_polling();
    }
    if (rank == 0) printf("%ld\n", cpu_ns() - start_ns);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
