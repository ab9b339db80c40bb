/* Figures by communicator, on 3 ranks. */
#include "suite.h"

#define ON(name, in, out, function, ...) (expect_on(name, 1, in, out), CALLS(in, out, function, __VA_ARGS__))

/* One call site for all communicators. */
static void sum(const char *name, MPI_Comm comm) {
    ON(name, 12, 12, MPI_Allreduce, outbox, inbox, 3, MPI_INT, MPI_SUM, comm);
}

/* For communicators with the ranks of the world. A wait counts for the communicator of its requests. */
static void pass_round(const char *name, MPI_Comm comm) {
    MPI_Request requests[2];
    ON(name, 8, 0, MPI_Irecv, inbox, 2, MPI_INT, left, 0, comm, &requests[0]);
    ON(name, 0, 8, MPI_Isend, outbox, 2, MPI_INT, right, 0, comm, &requests[1]);
    ON(name, 0, 0, MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);

    int found;
    MPI_Message message;
    ON(name, 0, 0, MPI_Iprobe, left, 7, comm, &found, MPI_STATUS_IGNORE);
    ON(name, 0, 4, MPI_Isend, outbox, 1, MPI_INT, right, 1, comm, &requests[0]);
    ON(name, 0, 0, MPI_Mprobe, left, 1, comm, &message, MPI_STATUS_IGNORE);
    ON(name, 4, 0, MPI_Mrecv, inbox, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    ON(name, 0, 0, MPI_Wait, &requests[0], MPI_STATUS_IGNORE);
    sent(right, 8), sent(right, 4), got(left, 8), got(left, 4);
}

/* The calls count for the first request's communicator, and the bytes for each one's own. */
static void start_on_both(const char *name, MPI_Comm comm) {
    MPI_Request requests[4];
    for (int i = 0; i < 2; i++) {
        const char *on = i ? "MPI_COMM_WORLD" : name;
        ON(on, 0, 0, MPI_Recv_init, inbox + 8 * i, 1 + i, MPI_INT, left, 2, i ? WORLD : comm, &requests[2 * i]);
        ON(on, 0, 0, MPI_Send_init, outbox, 1 + i, MPI_INT, right, 2, i ? WORLD : comm, &requests[2 * i + 1]);
        expect_on(on, 0, 4 + 4 * i, 4 + 4 * i);
        sent(right, 4 + 4 * i), got(left, 4 + 4 * i);
    }
    CALLS(12, 12, MPI_Startall, 4, requests);
    CALLS(0, 0, MPI_Waitall, 4, requests, MPI_STATUSES_IGNORE);
    expect_on(name, 2, 0, 0);
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
}

void by_communicator(void) {
    begin_case("made");
    MPI_Comm side, copy, later, line, inter;
    MPI_Request request;
    MPI_Comm_split(WORLD, rank == 1, -rank, &side);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_idup(WORLD, &later, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Cart_create(copy, 1, (int[]){3}, (int[]){0}, 0, &line);
    MPI_Intercomm_create(side, 0, WORLD, rank == 1 ? 2 : 1, 0, &inter);
    /* A name is local to its rank, and one is enough. */
    if (rank == 2) MPI_Comm_set_name(copy, "<solver>");

    begin_case("used");
    for (int round = 0; round < 3; round++) {
        sum("MPI_COMM_WORLD/dup3", later);
        sum("MPI_COMM_WORLD", WORLD);
        sum("MPI_COMM_SELF", MPI_COMM_SELF);
        sum(rank == 1 ? "MPI_COMM_WORLD/split1@1" : "MPI_COMM_WORLD/split1@2", side);
        sum("MPI_COMM_WORLD/dup2/cart1@0", line);
        sum("inter1@1", inter);
        pass_round("<solver>", copy);
        pass_round("MPI_COMM_WORLD", WORLD);
    }
    start_on_both("<solver>", copy);

    /* Each may get the handle of the last. A rank tells 256 apart, and has used five. */
    begin_case("too many");
    for (int made = 0; made < 260; made++) {
        char name[40];
        sprintf(name, "MPI_COMM_WORLD/dup%d", made + 4);
        MPI_Comm brief;
        MPI_Comm_dup(WORLD, &brief);
        sum(made < 256 - 5 ? name : "(other communicators)", brief);
        MPI_Comm_free(&brief);
    }
}
