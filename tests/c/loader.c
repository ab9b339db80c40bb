/* Loads its MPI at run time, as Python does, and so takes whichever is already there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    int (*init)(void *, void *) = dlsym(RTLD_DEFAULT, "MPI_Init");
    int (*finalize)(void) = dlsym(RTLD_DEFAULT, "MPI_Finalize");
    init(NULL, NULL);
    puts("went on");
    return finalize();
}
