/* With and without TWIN, this is the same machine code from different lines. */
#include <mpi.h>

int from_library(void) {
    int value = 0;
#ifdef TWIN
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* @twin */
#else
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* @library */
#endif
    return value;
}
