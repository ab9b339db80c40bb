/* Calls that fail, on 2 ranks. They count as calls with no bytes, and return what MPI returned. */
#include "suite.h"

static MPI_Request requests[2];
static MPI_Status statuses[2];

static void fails(int code) {
    int class;
    MPI_Error_class(code, &class);
    REQUIRE(class != MPI_SUCCESS);
    see("error class", class);
}

static void bad_arguments(void) {
    begin_case("bad arguments");
    fails(MOVES(0, 0, MPI_Send, outbox, 5, MPI_INT, 77, 0, WORLD));
    fails(MOVES(0, 0, MPI_Send, outbox, 5, MPI_DATATYPE_NULL, right, 0, WORLD));
    fails(MOVES(0, 0, MPI_Send, outbox, -5, MPI_INT, right, 0, WORLD));
    fails(MOVES(0, 0, MPI_Send, outbox, 5, MPI_INT, right, 0, MPI_COMM_NULL));
    fails(MOVES(0, 0, MPI_Isend, outbox, 5, MPI_INT, right, -7, WORLD, requests));
    fails(MOVES(0, 0, MPI_Recv, inbox, 5, MPI_INT, 77, 0, WORLD, MPI_STATUS_IGNORE));
    fails(MOVES(0, 0, MPI_Irecv, inbox, 5, MPI_DATATYPE_NULL, left, 0, WORLD, requests));
    fails(MOVES(0, 0, MPI_Bcast, inbox, 5, MPI_INT, 77, WORLD));
    /* MPICH 5 crashes on a reduction of the null datatype. */
    fails(MOVES(0, 0, MPI_Allreduce, outbox, inbox, 5, MPI_INT, MPI_OP_NULL, WORLD));
    fails(MOVES(0, 0, MPI_Allgather, outbox, 5, MPI_DATATYPE_NULL, inbox, 5, MPI_DATATYPE_NULL, WORLD));
    fails(CALLS(0, 0, MPI_Barrier, MPI_COMM_NULL));
    fails(CALLS(0, 0, MPI_Wait, NULL, statuses));
    fails(CALLS(0, 0, MPI_Waitall, -1, requests, MPI_STATUSES_IGNORE));
    fails(CALLS(0, 0, MPI_Request_free, NULL));
    fails(CALLS(0, 0, MPI_Startall, 1, NULL));
}

static void send_ten(int tag) { MOVES(0, 40, MPI_Send, outbox, 10, MPI_INT, right, tag, WORLD), sent(right, 40); }

/* The first receive fits, and the second is truncated. Both have ended on return. */
static void post_good_and_bad(const char *name) {
    begin_case("%s", name);
    MOVES(40, 0, MPI_Irecv, inbox, 10, MPI_INT, left, 1, WORLD, &requests[0]), got(left, 40);
    MOVES(0, 0, MPI_Irecv, inbox + 100, 2, MPI_INT, left, 2, WORLD, &requests[1]);
    send_ten(1), send_ten(2), send_ten(3);
    MOVES(40, 0, MPI_Recv, inbox + 200, 10, MPI_INT, left, 3, WORLD, MPI_STATUS_IGNORE), got(left, 40);
}

static void truncation(void) {
    int flag, done, indices[2];
    begin_case("truncated receive");
    send_ten(0);
    fails(MOVES(0, 0, MPI_Recv, inbox, 2, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE));

    post_good_and_bad("error in a wait");
    fails(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    post_good_and_bad("error in a wait for any");
    MPI_Waitany(2, requests, indices, statuses);
    fails(MPI_Waitany(2, requests, indices, statuses));

    post_good_and_bad("error in a status");
    fails(MPI_Waitall(2, requests, statuses));
    REQUIRE(statuses[0].MPI_ERROR == MPI_SUCCESS);
    fails(statuses[1].MPI_ERROR);

    post_good_and_bad("error in a status that is ignored");
#if OMPI_MAJOR_VERSION >= 5
    /* Without statuses, it may overlook the error of a request that has already ended. */
    see("overlooked", MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
#else
    fails(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
#endif

    post_good_and_bad("error in the first status, which may leave the second pending");
    MPI_Request swapped[] = {requests[1], requests[0]};
    fails(MPI_Waitall(2, swapped, statuses));
    MPI_Wait(&swapped[1], MPI_STATUS_IGNORE);

    post_good_and_bad("error in a test of all");
    fails(MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE));

    post_good_and_bad("error in a wait for some");
    fails(MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE));
    see("done", done);

    begin_case("persistent receive that fails, and is then waited for while inactive");
    MOVES(0, 0, MPI_Recv_init, inbox, 2, MPI_INT, left, 4, WORLD, &requests[0]);
    CALLS(0, 0, MPI_Start, &requests[0]);
    send_ten(4);
    fails(MPI_Wait(&requests[0], statuses));
    MPI_Wait(&requests[0], statuses);
}

static int handled = MPI_SUCCESS;

static void call_mpi_again(MPI_Comm *comm, int *code, ...) { handled = *code, MPI_Barrier(MPI_COMM_SELF); }

void errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    bad_arguments();
    truncation();

    begin_case("error handler that calls MPI");
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(call_mpi_again, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    /* MPICH 5 returns success once the handler has run, so this send is empty. */
    see("failed", MOVES(0, 0, MPI_Send, outbox, 0, MPI_INT, 77, 0, WORLD) != MPI_SUCCESS);
    fails(handled);
    expect("MPI_Barrier", 0, 0, 0);
}
