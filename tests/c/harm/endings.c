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

static void do_nothing(int number) {}
static void raise_again(int number) { raise(number); }
static void recover(int number) { longjmp(recovery, 1); }

static void handle(int number, void (*handler)(int), int flags) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void *exit_later(void *unused) {
    usleep(300000);
    _exit(9);
}

static void corrupt_the_heap(void) {
    char *volatile blocks[] = {malloc(30000), malloc(30000)};
    /* The handlers of MPIs would wait for the allocator's lock. */
    signal(SIGABRT, SIG_DFL);
    for (int twice = 0; twice < 2; twice++) free(blocks[0]);
}

static void fail_on_a_window(void) {
    MPI_Win window;
    int *cell;
    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_SELF, &cell, &window);
    if (has("explicit")) MPI_Win_set_errhandler(window, MPI_ERRORS_ARE_FATAL);
    MPI_Win_fence(0, window);
    MPI_Get(cell, 1, MPI_INT, 5, 0, 1, MPI_INT, window);
}

static void fail_on_a_file(void) {
    MPI_File file = MPI_FILE_NULL;
    MPI_Errhandler found;
    if (has("open")) MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_get_errhandler(file, &found);
    if (found != MPI_ERRORS_ARE_FATAL) exit(51);
    if (has("open")) MPI_File_write(file, &rank, -1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_open(MPI_COMM_SELF, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
}

/* What the last rank does. */
static void misbehave(void) {
    volatile int zero = 0;
    pthread_t thread;
    if (has("one-shot")) handle(SIGSEGV, do_nothing, SA_RESETHAND), handle(SIGHUP, raise_again, SA_RESETHAND);
    if (has("handle-abort")) handle(SIGABRT, do_nothing, 0);
    if (has("recover")) {
        sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
        handle(SIGSEGV, recover, SA_ONSTACK);
        if (!setjmp(recovery)) *(volatile int *)8 = 1;
    }
    if (has("survive")) handle(SIGTERM, do_nothing, 0), raise(SIGTERM), usleep(200000);
    if (has("busy-thread")) pthread_create(&thread, NULL, exit_later, NULL), kill(getpid(), SIGTERM), pause();
    if (has("raise")) signal(atoi(getenv("SIGNAL")), SIG_DFL), raise(atoi(getenv("SIGNAL")));
    if (has("SIGHUP")) raise(SIGHUP);
    if (has("double-free")) corrupt_the_heap();
    if (has("quick-exit")) quick_exit(4);
    if (has("_exit")) _exit(5);
    if (has("exec")) execl("/bin/sh", "sh", "-c", "exit $(($1 + $2 + $3 + $4))", "sh", "1", "2", "3", "4", NULL);
    if (has("failed-exec")) execl("/no/such/program", "it", NULL);
    if (has("window")) fail_on_a_window();
    if (has("file")) fail_on_a_file();
    if (has("set-fatal")) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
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

/* The receive has failed before the wait begins. */
static void truncate_a_receive(void) {
    int values[8] = {0};
    MPI_Request request;
    if (has("return")) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 1) MPI_Irecv(values, 1, MPI_INT, 0, 0, WORLD, &request);
    if (rank == 0) MPI_Send(values, 8, MPI_INT, 1, 0, WORLD), MPI_Send(values, 1, MPI_INT, 1, 1, WORLD);
    if (rank == 1) MPI_Recv(values + 4, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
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
    if (has("truncate-once")) truncate_a_receive();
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
