/* A tool that passes its calls straight to PMPI, and so past any tool behind it. */
#include <mpi.h>

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    return PMPI_Allreduce(from, to, count, type, op, comm);
}
