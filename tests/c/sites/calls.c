/* MPI calls from known lines. Tests find a line by the `@name` on it. The arguments are libraries
 * to load and unload in turn. */
#include <alloca.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>

/* KEEP follows a call, which would otherwise be a jump that leaves no frame. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define APART __attribute__((noinline, noipa))

void from_library(void);

APART static void dot(int count) {
    double values[4] = {0};
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* @dot */
}

APART static void descend(int depth) {
    if (depth == 0) dot(1); /* @bottom */
    else descend(depth - 1); /* @descend */
    KEEP(depth);
}

APART static void varying(int bytes) {
    KEEP(alloca(bytes));
    MPI_Barrier(MPI_COMM_SELF); /* @varying */
    KEEP(bytes);
}

/* GCC finds this frame's caller through a word that it has saved in the frame. */
APART static void realigned(int count) {
    _Alignas(128) char vector[128];
    char scratch[count];
    KEEP(vector);
    KEEP(scratch);
    MPI_Scan(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF); /* @realigned */
    KEEP(count);
}

/* The two frames together always have the same size. So the call is made at one address, and the
 * return addresses of earlier calls are still on the stack. */
APART static void balancing(int bytes, int is_first) {
    KEEP(alloca(4096 - bytes));
    if (is_first) {
        varying(bytes); /* @one-way */
        KEEP(1);
    } else {
        varying(bytes); /* @other-way */
        KEEP(2);
    }
}

static void *complete(void *request) { return MPI_Wait(request, MPI_STATUS_IGNORE), NULL; }

APART static void across_threads(void) {
    char in[24], out[24] = {0};
    MPI_Request request;
    pthread_t thread;
    MPI_Irecv(in, 24, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request); /* @posted */
    MPI_Send(out, 24, MPI_CHAR, 0, 0, MPI_COMM_SELF);
    pthread_create(&thread, NULL, complete, &request);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    for (volatile int step = 0; step < 6; step++) {
        dot(2); /* @first-dot */
        if (step % 2 == 0) dot(3); /* @second-dot */
        descend(step); /* @recursion */
        from_library(); /* @linked */
        realigned(100 + 40 * (step % 2)); /* @left */
        realigned(140); /* @right */
    }
    for (volatile int step = 0; step < 60; step++) balancing(512 * (1 + step % 5), step % 3 == 0); /* @balancing */
    across_threads();
    for (volatile int at = 1; at < argc; at++) {
        void *library = dlopen(argv[at], RTLD_NOW);
        ((void (*)(void))dlsym(library, "from_library"))(); /* @loaded */
        dlclose(library);
    }
    return MPI_Finalize();
}
