/* Makes 7 steps of one allreduce, and then ends as its arguments say. */
#include "harm.h"

#include <sys/mman.h>

static int rank, size, argument_count;
static char **arguments, restart_file[32];
static volatile sig_atomic_t was_told;
static jmp_buf recovery;

static int has(const char *word) {
    for (int at = 1; at < argument_count; at++)
        if (!strcmp(arguments[at], word)) return 1;
    return 0;
}

static void steps(void) {
    for (int step = 0; step < 7; step++) {
        begin("step");
        sum_over(WORLD, 1);
        end("step");
    }
}

static void write_restart(int signal_number) {
    write_file(restart_file, "state\n");
    was_told = 1;
    if (has("reraise")) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

static void jump_out(MPI_Comm *comm, int *error, ...) { longjmp(recovery, 1); }

static int fail_if(MPI_Comm comm, int key, void *fails, void *state) { return fails ? MPI_ERR_OTHER : MPI_SUCCESS; }

static int send_to_nobody_real(MPI_Comm comm) { return MPI_Send(&rank, 1, MPI_INT, 9999, 0, comm); }

static void *exchange(void *unused) {
    int received;
    MPI_Request requests[2];
    MPI_Irecv(&received, 1, MPI_INT, rank, 0, WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return NULL;
}

/* What the last rank does. */
static void misbehave(void) {
    volatile int zero = 0;
    if (has("SIGSEGV")) *(volatile int *)8 = 1;
    if (has("SIGBUS")) *(volatile char *)mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0) = 1;
    if (has("SIGFPE") && size / zero == 0) raise(SIGFPE);
    if (has("SIGILL")) raise(SIGILL);
    if (has("SIGABRT")) abort();
    if (has("mpi-error")) send_to_nobody_real(WORLD);
    if (has("mpi-abort")) MPI_Abort(WORLD, 7);
    if (has("exit")) exit(3);
    if (has("longjmp")) {
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(jump_out, &handler);
        MPI_Comm_set_errhandler(WORLD, handler);
        if (!setjmp(recovery)) send_to_nobody_real(WORLD);
    }
    if (has("small-stack")) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, atoi(getenv("STACK_KIB")) * 1024);
        if (pthread_create(&thread, &attributes, exchange, NULL)) exit(50);
        pthread_join(thread, NULL);
    }
}

static void truncate_a_persistent_receive(void) {
    int values[8] = {0};
    MPI_Request request;
    if (rank == 1) {
        MPI_Recv_init(values, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Start(&request);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Send(values, 8, MPI_INT, 1, 0, WORLD);
    MPI_Barrier(WORLD);
    if (rank == 1) printf("failed: %d\n", MPI_Waitall(1, &request, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
}

/* The copy is made while errors are still fatal. MPIs differ in which handler it then has. */
static void look_at_error_handlers(void) {
    MPI_Comm copy;
    MPI_Errhandler found;
    MPI_Comm_dup(WORLD, &copy);
    for (int turn = 0; turn < 10; turn++) {
        MPI_Comm_get_errhandler(turn % 2 ? copy : WORLD, &found);
        printf("fatal: %d\n", found == MPI_ERRORS_ARE_FATAL);
        MPI_Errhandler_free(&found);
    }
    fflush(stdout);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    printf("failed: %d\n", send_to_nobody_real(copy) != MPI_SUCCESS);
}

/* Says which signals have their default action, and waits for one or for the file `release`. */
static void wait_for_signal(void) {
    char line[200];
    int length = sprintf(line, "ready %d", getpid());
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        if (action.sa_handler == SIG_DFL) length += sprintf(line + length, " %d", number);
    }
    line[length++] = '\n';
    if (write(STDOUT_FILENO, line, length) != length) exit(1);
    while (!was_told && access("release", F_OK)) usleep(2000);
}

#ifdef MPI_SESSION_NULL
static void open_session(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
}
#else
static void open_session(void) { exit(77); }
#endif

int main(int argc, char **argv) {
    int provided, key;
    argument_count = argc, arguments = argv;
    without_core_dumps();
    /* A test that runs in the background inherits these as ignored. */
    signal(SIGINT, SIG_DFL);
    if (has("past-init")) return PMPI_Init(NULL, NULL), steps(), PMPI_Finalize();
    int is_threaded = has("multiple") || has("small-stack");
    MPI_Init_thread(&argc, &argv, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    if (has("past-calls")) return PMPI_Barrier(WORLD), MPI_Finalize();
    if (has("idle")) pause();
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    sprintf(restart_file, "restart.%d", rank);
    if (has("handler")) signal(SIGTERM, write_restart);
    if (has("session")) open_session();
    steps();
    if (has("wait") || (has("late") && rank == 0)) wait_for_signal();
    if (has("linger"))
        while (access("release", F_OK)) usleep(2000);
    if (has("deadlock")) {
        MPI_Comm split, reversed;
        MPI_Request request;
        MPI_Comm_split(WORLD, 0, -rank, &split);
        MPI_Comm_dup(split, &reversed);
        printf("ready %d\n", getpid());
        fflush(stdout);
        if (rank == 0) MPI_Recv(&key, 1, MPI_INT, 0, 9, reversed, MPI_STATUS_IGNORE);
        MPI_Irecv(&key, 1, MPI_INT, 1, 8, reversed, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (has("truncate")) truncate_a_persistent_receive();
    if (has("error-handlers")) look_at_error_handlers();
    if (rank == size - 1) misbehave();
    if (has("failing-callback")) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fail_if, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, has("everywhere") || rank == 1 ? &key : NULL);
    }
    if (has("reuse-stderr") && rank == 0) {
        close(2);
        if (write(open("data", O_CREAT | O_WRONLY, 0644), "results\n", 8) != 8) return 1;
    }
    if (!has("late")) steps();
    MPI_Finalize();
    return 0;
}
