/* The request table under MPI_THREAD_MULTIPLE. One rank sends to itself, which reuses handles fastest. */
#include <malloc.h>
#include <pthread.h>

#include "suite.h"

#define THREADS 4
#define ROUNDS 3000

/* Thread t sends t ints each time, so a request that is taken for another's shows in the bytes. */
static void *exchange(void *argument) {
    int t = (int)(size_t)argument, room[THREADS];
    char name[20];
    sprintf(name, "thread %d", t);
    begin_region(name);
    MPI_Request requests[2];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Irecv(room, THREADS, MPI_INT, MPI_ANY_SOURCE, t, WORLD, &requests[0]);
        MPI_Isend(outbox, t, MPI_INT, 0, t, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        sent(0, 4 * t), got(0, 4 * t);
    }
    end_region(name);
    expect_in(name, "MPI_Irecv", ROUNDS, ROUNDS * 4 * t, 0);
    expect_in(name, "MPI_Isend", ROUNDS, 0, ROUNDS * 4 * t);
    expect_in(name, "MPI_Waitall", ROUNDS, 0, 0);
    return NULL;
}

static void *wait_for(void *request) {
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

void threads(void) {
    pthread_t workers[THREADS];
    for (size_t t = 0; t < THREADS; t++) pthread_create(&workers[t], NULL, exchange, (void *)(t + 1));
    for (size_t t = 0; t < THREADS; t++) pthread_join(workers[t], NULL);

    begin_case("posted here, and completed by another thread");
    MPI_Request request;
    MOVES(28, 0, MPI_Irecv, inbox, 100, MPI_INT, 0, 0, WORLD, &request), got(0, 28);
    /* First, as MPICH 4.0.2 never wakes a thread that already waits for its own rank's message. */
    MOVES(0, 28, MPI_Send, outbox, 7, MPI_INT, 0, 0, WORLD), sent(0, 28);
    pthread_create(workers, NULL, wait_for, &request);
    pthread_join(workers[0], NULL);
}

/* Requests, messages and communicators that end in every way. */
static void churn(int rounds) {
    for (int round = 0; round < rounds; round++) {
        MPI_Request requests[4];
        MPI_Message message;
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        CALLS(0, 4, MPI_Isend, outbox, 1, MPI_INT, 0, 0, comm, &requests[0]), sent(0, 4);
        MPI_Request_free(&requests[0]);
        CALLS(4, 0, MPI_Recv, inbox, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE), got(0, 4);
        /* Synchronous, as MPICH 4.0.2 on UCX can crash on matching a rank's standard send to itself. */
        CALLS(0, 4, MPI_Issend, outbox, 1, MPI_INT, 0, 0, comm, &requests[3]), sent(0, 4);
        MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
        CALLS(4, 0, MPI_Imrecv, inbox, 1, MPI_INT, &message, &requests[0]), got(0, 4);
        MPI_Irecv(inbox + 1, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[1]);
        MPI_Cancel(&requests[1]);
        MPI_Send_init(outbox, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[2]);
        MPI_Start(&requests[2]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Request_free(&requests[2]);
        MPI_Comm_free(&comm);
    }
}

static long long heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Histograms still gain an octave now and then. One lost entry a round would take over 250 kB. */
void steady_memory(void) {
    begin_case("churn");
    churn(300);
    long long before = heap_bytes();
    churn(4000);
    long long growth = heap_bytes() - before;
    printf("the heap grew by %lld bytes\n", growth);
    REQUIRE(growth < 125000);
}
