/* One-sided calls, on 2 ranks. Their bytes are the origin's, and they are no messages. */
#include "suite.h"

void one_sided(void) {
    MPI_Win window;
    MPI_Request requests[4];
    int *exposed;
    MPI_Win_allocate(ROOM * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
    memset(exposed, 0, ROOM * sizeof(int));

    begin_case("between fences");
    CALLS(0, 0, MPI_Win_fence, 0, window);
    MOVES(0, 24, MPI_Put, outbox, 3, pair, right, 0, 6, MPI_INT, window);
    MOVES(16, 0, MPI_Get, inbox, 2, pair, right, 10, 4, MPI_INT, window);
    MOVES(0, 20, MPI_Accumulate, outbox, 5, MPI_INT, right, 20, 5, MPI_INT, MPI_SUM, window);
    MOVES(8, 8, MPI_Get_accumulate, outbox, 2, MPI_INT, inbox + 10, 1, pair, right, 30, 2, MPI_INT, MPI_SUM, window);
    CALLS(4, 4, MPI_Fetch_and_op, outbox, inbox + 20, MPI_INT, right, 40, MPI_SUM, window);
    CALLS(4, 8, MPI_Compare_and_swap, outbox, outbox + 1, inbox + 21, MPI_INT, right, 41, window);
    CALLS(0, 0, MPI_Win_fence, MPI_MODE_NOSUCCEED, window);

    begin_case("with requests");
    CALLS(0, 0, MPI_Win_lock_all, 0, window);
    MOVES(0, 24, MPI_Rput, outbox, 3, pair, right, 100, 6, MPI_INT, window, &requests[0]);
    MOVES(16, 0, MPI_Rget, inbox, 2, pair, right, 0, 4, MPI_INT, window, &requests[1]);
    MOVES(0, 20, MPI_Raccumulate, outbox, 5, MPI_INT, right, 20, 5, MPI_INT, MPI_SUM, window, &requests[2]);
    MOVES(8, 8, MPI_Rget_accumulate, outbox, 2, MPI_INT, inbox + 10, 1, pair, right, 30, 2, MPI_INT, MPI_SUM,
          window, &requests[3]);
    CALLS(0, 0, MPI_Waitall, 4, requests, MPI_STATUSES_IGNORE);
    CALLS(0, 0, MPI_Win_flush_all, window);

    begin_case("no operation, which ignores the origin");
    MOVES(12, 0, MPI_Get_accumulate, NULL, GARBAGE, MPI_DATATYPE_NULL, inbox, 3, MPI_INT, right, 0, 3, MPI_INT,
          MPI_NO_OP, window);
    CALLS(4, 0, MPI_Fetch_and_op, NULL, inbox + 5, MPI_INT, right, 40, MPI_NO_OP, window);
    MPI_Win_flush(right, window);

    begin_case("nobody");
    MOVES(0, 0, MPI_Put, outbox, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, window);
    MOVES(0, 0, MPI_Get, inbox, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, window);
    MPI_Win_unlock_all(window);

    begin_case("under a lock");
    CALLS(0, 0, MPI_Win_lock, MPI_LOCK_SHARED, right, 0, window);
    MOVES(16, 0, MPI_Get, inbox, 2, pair, right, 10, 4, MPI_INT, window);
    CALLS(0, 0, MPI_Win_flush_local, right, window);
    CALLS(0, 0, MPI_Win_unlock, right, window);
    MPI_Win_free(&window);
}
