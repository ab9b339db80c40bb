/* Every way to send and to receive, on 3 ranks. */
#include "suite.h"

/* In a ring, rank r sends r + 1 pairs to its right, and the receiver has room for many more. */
#define OUT BY_RANK(8, 16, 24)
#define IN BY_RANK(24, 8, 16)
#define TO_RIGHT outbox, rank + 1, pair, right, 7, WORLD
#define FROM(source) inbox, 100, MPI_INT, source, MPI_ANY_TAG, WORLD

static MPI_Request requests[2];
static MPI_Status status;
static MPI_Message message;

static void begin_ring(const char *name) {
    begin_case("%s", name);
    sent(right, OUT);
    got(left, IN);
}

static void wait_for_both(void) { CALLS(0, 0, MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE); }

/* The barrier is for the ready mode. */
static void begin_posted(const char *name) {
    begin_ring(name);
    requests[1] = MPI_REQUEST_NULL;
    MOVES(IN, 0, MPI_Irecv, FROM(left), &requests[0]);
    MPI_Barrier(WORLD);
}

#define SEND_MODE(Name, name)                                   \
    begin_posted(#name);                                        \
    MOVES(0, OUT, MPI_##Name, TO_RIGHT);                        \
    wait_for_both();                                            \
    begin_posted("nonblocking " #name);                         \
    MOVES(0, OUT, MPI_I##name, TO_RIGHT, &requests[1]);         \
    wait_for_both();                                            \
    begin_posted("persistent " #name);                          \
    MOVES(0, 0, MPI_##Name##_init, TO_RIGHT, &requests[1]);     \
    CALLS(0, OUT, MPI_Start, &requests[1]);                     \
    wait_for_both();                                            \
    MPI_Request_free(&requests[1]);

static void begin_sent(const char *name) {
    begin_ring(name);
    requests[0] = MPI_REQUEST_NULL;
    MOVES(0, OUT, MPI_Isend, TO_RIGHT, &requests[1]);
}

static void receives(void) {
    begin_sent("receive");
    status.MPI_ERROR = 12345;
    MOVES(IN, 0, MPI_Recv, FROM(left), &status);
    see_status(&status);
    see("untouched error field", status.MPI_ERROR);
    wait_for_both();

    begin_sent("wildcard receive after a probe, without a status");
    CALLS(0, 0, MPI_Probe, MPI_ANY_SOURCE, 7, WORLD, MPI_STATUS_IGNORE);
    MOVES(IN, 0, MPI_Recv, FROM(MPI_ANY_SOURCE), MPI_STATUS_IGNORE);
    wait_for_both();

    begin_sent("receive of part of an element");
    MPI_Datatype ten;
    MPI_Type_contiguous(10, MPI_INT, &ten);
    MPI_Type_commit(&ten);
    MOVES(IN, 0, MPI_Recv, inbox, 1, ten, left, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&ten);
    wait_for_both();

    /* Twice, as MPI may use a message's handle again. */
    for (int round = 0; round < 2; round++) {
        begin_sent("matched receive");
        CALLS(0, 0, MPI_Mprobe, MPI_ANY_SOURCE, 7, WORLD, &message, MPI_STATUS_IGNORE);
        MOVES(IN, 0, MPI_Mrecv, inbox, 100, MPI_INT, &message, MPI_STATUS_IGNORE);
        wait_for_both();

        begin_sent("nonblocking matched receive");
        for (int found = 0; !found;) CALLS(0, 0, MPI_Improbe, left, 7, WORLD, &found, &message, &status);
        see_status(&status);
        MOVES(IN, 0, MPI_Imrecv, inbox, 100, MPI_INT, &message, &requests[0]);
        wait_for_both();

        begin_sent("receive after polling");
        for (int found = 0; !found;) CALLS(0, 0, MPI_Iprobe, left, 7, WORLD, &found, &status);
        see_status(&status);
        MOVES(IN, 0, MPI_Recv, FROM(left), MPI_STATUS_IGNORE);
        wait_for_both();
    }

    begin_ring("send and receive");
    MOVES(IN, OUT, MPI_Sendrecv, outbox, rank + 1, pair, right, 7, FROM(MPI_ANY_SOURCE), &status);
    see_status(&status);

    begin_case("send and replace");
    MOVES(40, 40, MPI_Sendrecv_replace, inbox, 5, pair, right, 7, left, 7, WORLD, MPI_STATUS_IGNORE);
    sent(right, 40), got(left, 40);

    begin_case("empty message");
    MOVES(0, 0, MPI_Sendrecv, NULL, 0, MPI_INT, right, 7, FROM(left), MPI_STATUS_IGNORE);
    sent(right, 0), got(left, 0);
}

static void nobody(void) {
    begin_case("nobody");
    MOVES(0, 0, MPI_Send, outbox, 5, MPI_INT, MPI_PROC_NULL, 7, WORLD);
    MOVES(0, 0, MPI_Recv, FROM(MPI_PROC_NULL), &status);
    see_status(&status);
    MOVES(0, 0, MPI_Isend, outbox, 5, MPI_INT, MPI_PROC_NULL, 7, WORLD, &requests[0]);
    MOVES(0, 0, MPI_Irecv, FROM(MPI_PROC_NULL), &requests[1]);
    wait_for_both();
    MOVES(0, 0, MPI_Send_init, outbox, 5, MPI_INT, MPI_PROC_NULL, 7, WORLD, &requests[0]);
    MOVES(0, 0, MPI_Recv_init, FROM(MPI_PROC_NULL), &requests[1]);
    CALLS(0, 0, MPI_Startall, 2, requests);
    wait_for_both();
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    MPI_Mprobe(MPI_PROC_NULL, 7, WORLD, &message, MPI_STATUS_IGNORE);
    MOVES(0, 0, MPI_Mrecv, inbox, 100, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 7, WORLD, &message, MPI_STATUS_IGNORE);
    MOVES(0, 0, MPI_Imrecv, inbox, 100, MPI_INT, &message, &requests[0]);
    wait_for_both();

    begin_case("shift along an open line");
    MOVES(BY_RANK(0, 8, 16), BY_RANK(8, 16, 0), MPI_Sendrecv, outbox, rank + 1, pair,
          BY_RANK(1, 2, MPI_PROC_NULL), 7, FROM(BY_RANK(MPI_PROC_NULL, 0, 1)), MPI_STATUS_IGNORE);
    if (rank < 2) sent(right, OUT);
    if (rank > 0) got(left, IN);
}

/* Each is freed, so the next gets its handle, while a wildcard receive on it is still pending. */
static void communicators(void) {
    const int orders[][3] = {{2, 1, 0}, {1, 2, 0}, {0, 2, 1}};
    for (int i = 0; i < 3; i++) {
        begin_case("reordered ranks %d", i);
        sent(right, OUT), got(left, IN);
        MPI_Comm split, comm;
        MPI_Comm_split(WORLD, 0, orders[i][rank], &split);
        CALLS(0, 0, MPI_Comm_idup, split, &comm, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MOVES(IN, 0, MPI_Irecv, inbox, 100, MPI_INT, MPI_ANY_SOURCE, 7, comm, &requests[0]);
        MOVES(0, OUT, MPI_Isend, outbox, rank + 1, pair, orders[i][right], 7, comm, &requests[1]);
        MPI_Comm_free(&split), MPI_Comm_free(&comm);
        wait_for_both();
    }

    begin_case("between groups");
    MPI_Comm side, inter;
    MPI_Comm_split(WORLD, rank == 1, -rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 1 ? 2 : 1, 0, &inter);
    if (rank == 1) MOVES(0, 12, MPI_Send, outbox, 3, MPI_INT, 1, 7, inter), sent(0, 12);
    if (rank == 0) MOVES(12, 0, MPI_Recv, inbox, 9, MPI_INT, MPI_ANY_SOURCE, 7, inter, &status), got(1, 12);

    begin_case("to itself");
    MOVES(4, 4, MPI_Sendrecv, outbox, 1, MPI_INT, 0, 7, inbox, 9, MPI_INT, 0, 7, MPI_COMM_SELF, &status);
    sent(rank, 4), got(rank, 4);
}

#ifdef HAS_MPI_4
static void since_mpi_4(void) {
    /* The buffers fit exactly, as MPICH's status doesn't tell what arrived. */
    begin_case("nonblocking send and receive");
    MOVES(IN, OUT, MPI_Isendrecv, outbox, 2 * rank + 2, MPI_INT, right, 7, inbox, 2 * left + 2, MPI_INT, left,
          7, WORLD, &requests[0]);
    MPI_Wait(&requests[0], &status);
    sent(right, OUT), got(left, IN);

    begin_case("nonblocking send and replace");
    MOVES(20, 20, MPI_Isendrecv_replace, inbox, 5, MPI_INT, right, 7, left, 7, WORLD, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    sent(right, 20), got(left, 20);

    begin_case("partitioned");
    CALLS(0, 0, MPI_Precv_init, inbox, 2, 6, MPI_INT, left, 7, WORLD, MPI_INFO_NULL, &requests[0]);
    CALLS(0, 0, MPI_Psend_init, outbox, 4, 3, MPI_INT, right, 7, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int use = 0; use < 2; use++) {
        CALLS(48, 48, MPI_Startall, 2, requests);
        CALLS(0, 0, MPI_Pready_range, 0, 3, requests[1]);
        wait_for_both();
        sent(right, 48), got(left, 48);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);

    begin_case("duplicate with hints");
    MPI_Comm comm;
    CALLS(0, 0, MPI_Comm_idup_with_info, WORLD, MPI_INFO_NULL, &comm, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}
#endif

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
/* Each way to look at a receive without ending it counts its bytes once, however often it is asked. */
static void since_mpi_4_1(void) {
    for (int way = 0; way < 3; way++) {
        begin_case("status of requests, way %d", way);
        requests[0] = MPI_REQUEST_NULL;
        MOVES(IN, 0, MPI_Irecv, inbox, 100, MPI_INT, MPI_ANY_SOURCE, 20 + way, WORLD, &requests[1]);
        MOVES(0, OUT, MPI_Send, outbox, 2 * rank + 2, MPI_INT, right, 20 + way, WORLD);
        sent(right, OUT), got(left, IN);
        for (int seen = 0, done, indices[2]; seen < 2; seen += done) {
            if (way == 0) CALLS(0, 0, MPI_Request_get_status_all, 2, requests, &done, MPI_STATUSES_IGNORE);
            if (way == 1) CALLS(0, 0, MPI_Request_get_status_any, 2, requests, indices, &done, MPI_STATUS_IGNORE);
            if (way == 2) CALLS(0, 0, MPI_Request_get_status_some, 2, requests, &done, indices, MPI_STATUSES_IGNORE);
        }
        way == 0 ? MPI_Request_free(&requests[1]) : MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }

    begin_case("flushed buffers");
    static char buffer[1 << 12];
    void *detached;
    int size;
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm_attach_buffer(MPI_COMM_SELF, buffer, sizeof buffer / 2);
    MPI_Session_attach_buffer(session, buffer + sizeof buffer / 2, sizeof buffer / 2);
    expect("MPI_Buffer_flush", 1, 0, 0), MPI_Buffer_flush();
    CALLS(0, 0, MPI_Buffer_iflush, &requests[0]), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CALLS(0, 0, MPI_Comm_iflush_buffer, MPI_COMM_SELF, &requests[0]), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CALLS(0, 0, MPI_Session_iflush_buffer, session, &requests[0]), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(MPI_COMM_SELF, &detached, &size);
    MPI_Session_detach_buffer(session, &detached, &size);
    MPI_Session_finalize(&session);
}
#endif

void point_to_point(void) {
    static char attached[1 << 14];
    MPI_Buffer_attach(attached, sizeof attached);
    SEND_MODE(Send, send)
    SEND_MODE(Bsend, bsend)
    SEND_MODE(Ssend, ssend)
    SEND_MODE(Rsend, rsend)
    receives();
    nobody();
    communicators();
#ifdef HAS_MPI_4
    since_mpi_4();
#endif
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    since_mpi_4_1();
#endif
}

/* On 2 ranks: 4,100 MiB, blocking and not. The sender repeats one MiB; the receiver needs it all. */
void huge_message(void) {
    const long long bytes = 4299161600;
    MPI_Datatype mebibyte, repeated;
    MPI_Type_contiguous(1 << 20, MPI_BYTE, &mebibyte);
    MPI_Type_create_resized(mebibyte, 0, 0, &repeated);
    MPI_Type_commit(&mebibyte), MPI_Type_commit(&repeated);
    char *buffer = calloc(rank ? 4200 : 1, 1 << 20);
    REQUIRE(buffer != NULL);

    begin_case("above 4 GiB");
    if (rank == 0) {
        memset(buffer, 1, 1 << 20);
        for (int i = 0; i < 2; i++) MOVES(0, bytes, MPI_Send, buffer, 4100, repeated, 1, 7, WORLD), sent(1, bytes);
    } else {
        MOVES(bytes, 0, MPI_Recv, buffer, 4200, mebibyte, 0, 7, WORLD, MPI_STATUS_IGNORE);
        MOVES(bytes, 0, MPI_Irecv, buffer, 4200, mebibyte, 0, 7, WORLD, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        got(0, bytes), got(0, bytes);
        REQUIRE(buffer[bytes - 1] == 1 && buffer[bytes] == 0);
    }
    free(buffer);
}
