/* Damages mpiscope's own messages that start with $GARBLE, just after that text. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int PMPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request) {
    __typeof__(&PMPI_Isend) next = dlsym(RTLD_NEXT, "PMPI_Isend");
    const char *start = getenv("GARBLE");
    int length = (int)strlen(start), offset = atoi(getenv("GARBLE_OFFSET"));
    if (type == MPI_BYTE && count > length + offset && memcmp(data, start, length) == 0) {
        char *copy = memcpy(malloc(count), data, count);
        copy[length + offset] ^= 8;
        data = copy;
    }
    return next(data, count, type, to, tag, comm, request);
}
