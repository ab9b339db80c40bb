/* Two ranks that make different calls after equal work, or after work in which they take turns to
 * be late. With `deep`, a recursion whose every level has a stack layout of its own. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

static int rank, value;

static void pass(void) {
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); /* @send */
}

static void descend(int depth) {
    MPI_Barrier(MPI_COMM_SELF); /* @level */
    if (depth > 1) descend(depth - 1); /* @descend */
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 10 && !strcmp(argv[1], "equal"); step++) {
        usleep(100000);
        pass();
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(rank * 80000);
        MPI_Barrier(MPI_COMM_WORLD); /* @late */
        usleep(rank * 40000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int step = 0; step < 10 && !strcmp(argv[1], "turns"); step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(!rank * 100000);
        if (rank == 0) MPI_Reduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* @root */
        else MPI_Reduce(&value, NULL, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
        usleep(rank * 100000);
        pass();
    }
    for (int step = 0; step < 2 && !strcmp(argv[1], "deep"); step++) descend(34000); /* @deep */
    return MPI_Finalize();
}
