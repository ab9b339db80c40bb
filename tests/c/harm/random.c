/* A program that its seed makes up. Each rank writes all that it observes to a file of its own. */
#include "harm.h"

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <stdarg.h>
#include <ucontext.h>

static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2,
                              SIGABRT, SIGSEGV, SIGQUIT, SIGPIPE, SIGTRAP, SIGXFSZ};
/* As OpenMP's threadprivate arrays are. */
__thread volatile char private_data[5 << 20];
static int rank, size;
static unsigned long long seed;
static char log_name[32];
static sigjmp_buf recovery;
static volatile sig_atomic_t heard;

/* Equal on all ranks. */
static int pick(int choices) {
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (seed >> 33) % choices;
}

static void note(const char *format, ...) {
    char line[200];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    write_file(log_name, strcat(line, "\n"));
}

static void count(int number) { heard += number; }
static void count_with_facts(int number, siginfo_t *facts, void *context) { heard += 100 * facts->si_signo; }
static void jump(int number) { siglongjmp(recovery, 1); }
static void count_error(MPI_Comm *comm, int *error, ...) { heard++; }
static void jump_from_error(MPI_Comm *comm, int *error, ...) { siglongjmp(recovery, 1); }

static void tidy_and_die(int number) {
    write_file(log_name, "tidied\n");
    signal(number, SIG_DFL);
    raise(number);
}

static const char *name_of(void (*handler)(int)) {
    void (*known[])(int) = {SIG_DFL, SIG_IGN, count, (void (*)(int))count_with_facts, jump};
    const char *names[] = {"default", "ignore", "count", "facts", "jump"};
    for (int at = 0; at < 5; at++)
        if (handler == known[at]) return names[at];
    return "MPI's";
}

static void handle_and_raise(int number) {
    struct sigaction old, new = {.sa_handler = count};
    int way = pick(5);
    if (way == 1) new = (struct sigaction){.sa_sigaction = count_with_facts, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (way == 2) new.sa_handler = SIG_IGN;
    if (way == 3) new.sa_flags = SA_RESETHAND;
    if (way == 4) new.sa_handler = jump;
    sigaction(number, &new, &old);
    note("%d had %s, flags %x", number, name_of(old.sa_handler), old.sa_flags & (SA_SIGINFO | SA_ONSTACK));
    errno = EDOM;
    if (!sigsetjmp(recovery, 1)) raise(number);
    note("heard %d, errno %d", heard, errno);
    if (pick(2))
        sigaction(number, &old, NULL);
    else
        note("and then %s", name_of(signal(number, SIG_DFL)));
}

static void wait_for_blocked(int number) {
    sigset_t set, before;
    int got;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, &before);
    void (*old)(int) = signal(number, SIG_DFL);
    raise(number);
    sigwait(&set, &got);
    signal(number, old);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    note("waited for %d", got);
}

static void fork_child(int number) {
    int way = pick(4), status;
    pid_t child = fork();
    if (child == 0) {
        begin("child");
        if (way == 0) signal(number, SIG_DFL), raise(number);
        if (way == 1) execl("/bin/sh", "sh", "-c", "exit 4", NULL);
        _exit(way);
    }
    waitpid(child, &status, 0);
    note("child ended with %x", status);
}

static void *work(void *sum) {
    begin("worker");
    *(int *)sum = sum_over(WORLD, rank + 1);
    end("worker");
    return NULL;
}

static void fail_a_call(void) {
    MPI_Comm copy;
    MPI_Errhandler handler = MPI_ERRORS_RETURN, found;
    int way = pick(3), class = -1;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_errhandler(copy, &found);
    note("fatal: %d", found == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&found);
    if (way > 0) MPI_Comm_create_errhandler(way == 1 ? count_error : jump_from_error, &handler);
    MPI_Comm_set_errhandler(copy, handler);
    if (!sigsetjmp(recovery, 1)) MPI_Error_class(MPI_Send(&way, 1, MPI_INT, size, 0, copy), &class);
    note("class %d, heard %d", class, heard);
    MPI_Comm_free(&copy);
}

static void poll_often(void) {
    int found;
    for (int polls = 3000; polls--;) MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
}

static void poll_in_handler(int number) { poll_often(); }

static void keep_thread_state(void) {
    if (pick(2)) feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    dlopen("libnowhere.so", RTLD_NOW);
    feclearexcept(FE_ALL_EXCEPT);
    begin("polling");
    poll_often();
    end("polling");
    int flags = fetestexcept(FE_ALL_EXCEPT);
    note("flags %x, %s", flags, dlerror() ?: "no error");
}

static void poll_without_a_caller(void) {
    void *volatile *frame = __builtin_frame_address(0), *caller = frame[1];
    frame[1] = (void *)(size_t)pick(1 << 30);
    poll_often();
    frame[1] = caller;
}

static void poll_elsewhere(int number) {
    static char stack[1 << 18];
    ucontext_t here, there;
    if (pick(2)) {
        void (*old)(int) = signal(number, poll_in_handler);
        raise(number);
        signal(number, old == SIG_IGN ? SIG_IGN : SIG_DFL);
    } else {
        getcontext(&there);
        there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, there.uc_link = &here;
        makecontext(&there, poll_without_a_caller, 0);
        swapcontext(&here, &there);
    }
    note("polled");
}

static void reopen_input(void) {
    close(STDIN_FILENO);
    usleep(1000);
    note("opened %d", open("/dev/null", O_RDONLY));
}

static void act(void) {
    int number = SIGNALS[pick(sizeof SIGNALS / sizeof *SIGNALS)], value = rank + pick(100);
    pthread_t thread;
    switch (pick(12)) {
    case 0:
    case 1: handle_and_raise(number); break;
    case 2: wait_for_blocked(number); break;
    case 3: fork_child(number); break;
    case 4:
        pthread_create(&thread, NULL, work, &value);
        pthread_join(thread, NULL);
        note("worker got %d", value);
        break;
    case 5: fail_a_call(); break;
    case 6:
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        note("passed %d", value);
        break;
    case 7: note("slept %d", usleep(2000)); break;
    case 8: keep_thread_state(); break;
    case 9: poll_elsewhere(number); break;
    case 10: reopen_input(); break;
    case 11: note("a child with MPI: %d", pick(3) ? -1 : !system("grep -q libmpi /proc/self/maps")); break;
    }
}

int main(int argc, char **argv) {
    int provided;
    seed = strtoull(argv[1], NULL, 10) * 0x9e3779b97f4a7c15ULL;
    without_core_dumps();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    sprintf(log_name, "log.%d", rank);
    for (int step = 0; step < 40; step++) act();
    printf("sum %d\n", sum_over(WORLD, heard));
    fflush(stdout);
    /* A launcher's exit code for a rank's death depends on timing, so only a lone rank dies. */
    int number = SIGNALS[pick(sizeof SIGNALS / sizeof *SIGNALS)];
    switch (size == 1 ? pick(13) : 0) {
    case 1: signal(number, SIG_DFL), raise(number); break;
    case 2: signal(number, tidy_and_die), raise(number); break;
    case 3: signal(SIGSEGV, SIG_DFL), *(volatile int *)8 = 1; break;
    case 4: signal(SIGABRT, count), abort();
    case 5: exit(pick(100));
    case 6: MPI_Abort(WORLD, 1 + pick(100));
    case 7: quick_exit(pick(100));
    case 8: execlp("sh", "sh", "-c", "echo replaced; exit 6", NULL); break;
    case 9:
        sigaction(number, &(struct sigaction){.sa_handler = count, .sa_flags = SA_RESETHAND}, NULL);
        raise(number), raise(number);
    }
    note("finalize gave %d", MPI_Finalize());
    if (pick(3) == 0) pthread_exit(NULL);
    return pick(2) * (size == 1);
}
