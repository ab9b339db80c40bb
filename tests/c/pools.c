/* With OpenMP, one thread of four does all the work. `pools helpers` also starts two threads that mostly sleep. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void burn(long microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

static void *help(void *unused) {
    for (int round = 0; round < 20; round++) burn(400), usleep(10000);
    pause();
    return unused;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t helper;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    for (int i = 0; i < 2 && !strcmp(argv[1], "helpers"); i++) pthread_create(&helper, NULL, help, NULL);
    for (int step = 0; step < 10; step++) {
#pragma omp parallel num_threads(4)
#pragma omp master
        burn(25000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
