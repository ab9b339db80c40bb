/* A program that uses sessions, on 2 ranks. With an argument it calls MPI_Init too, after its first session. */
#include <mpi.h>

#ifdef MPI_SESSION_NULL
static void exchange(MPI_Session session, const char *tag) {
    MPI_Group world, reversed;
    MPI_Comm comm;
    int rank, values[5] = {0};
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_incl(world, 2, (int[]){1, 0}, &reversed);
    MPI_Comm_create_from_group(reversed, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    rank == 0 ? MPI_Send(values, 5, MPI_INT, 1, 0, comm) : MPI_Recv(values, 5, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm), MPI_Group_free(&reversed), MPI_Group_free(&world);
}

int main(int argc, char **argv) {
    MPI_Session first, second;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);
    if (argc > 1) MPI_Init(&argc, &argv);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
    exchange(first, "first");
    MPI_Session_finalize(&first);
    exchange(second, "second");
    MPI_Session_finalize(&second);
    return argc > 1 ? MPI_Finalize() : 0;
}
#else
int main(void) { return 77; }
#endif
