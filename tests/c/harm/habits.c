/* Habits of real programs that a profiler could disturb. The argument names one, and the output is
   what the program has observed. */
#include "harm.h"

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <sys/time.h>
#include <ucontext.h>

#define HABIT(name) if (!strcmp(argv[1], name))

#ifdef THREAD_LOCAL_MIB
__thread volatile char private_data[THREAD_LOCAL_MIB << 20];
#endif

static volatile sig_atomic_t alarms;

/* In one write, so that the ranks' lines don't mix. */
#define SAY(...) dprintf(STDOUT_FILENO, __VA_ARGS__)

/* Reaches each kind of wrapper for the first time, and the polls' timing. */
static void communicate(int polls) {
    int sent = 1, got, found;
    MPI_Request requests[2];
    begin("communicate");
    MPI_Irecv(&got, 1, MPI_INT, 0, 3, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&sent, 1, MPI_INT, 0, 3, MPI_COMM_SELF, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    while (polls--) MPI_Iprobe(MPI_ANY_SOURCE, 4, WORLD, &found, MPI_STATUS_IGNORE);
    sum_over(WORLD, got);
    end("communicate");
}

static void compute_for(double seconds) {
    for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;) {}
}

static void poll_once(int number) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 4, WORLD, &found, MPI_STATUS_IGNORE);
    alarms++;
}

static void poll_from_a_handler_while_allocating(void) {
    poll_once(0);
    signal(SIGALRM, poll_once);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (char *volatile block; alarms < 300; free(block)) block = malloc(70000);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

/* Its caller's address is garbage, as at the bottom of many a coroutine's stack. */
static void without_a_caller(void) {
    void *volatile *frame = __builtin_frame_address(0), *caller = frame[1];
    frame[1] = (void *)0x1234567;
    communicate(10);
    frame[1] = caller;
}

static void in_a_coroutine(void (*body)(void)) {
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
    there.uc_link = &here;
    makecontext(&there, body, 0);
    swapcontext(&here, &there);
}

static void reopen_standard_input(void) {
    int others = 0;
    for (int turn = 0; turn < 400; turn++) {
        close(STDIN_FILENO);
        usleep(500);
        others += open("/dev/null", O_RDONLY) != STDIN_FILENO;
    }
    SAY("%d opens gave another descriptor\n", others);
}

static int open_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void *outlive_main(void *unused) {
    usleep(50000);
    SAY("the last thread ends\n");
    return NULL;
}

static void say_goodbye(void) { SAY("the exit handlers run\n"); }

int main(int argc, char **argv) {
    int pipe_ends[2];
    pthread_t thread;
    HABIT("broken-pipe") {
        if (pipe(pipe_ends) || close(pipe_ends[0])) return 1;
        SAY("wrote %d\n", (int)write(pipe_ends[1], "x", 1));
    }
    HABIT("float-traps") feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    MPI_Init(NULL, NULL);
    HABIT("thread-state") {
        dlopen("libnowhere.so", RTLD_NOW);
        feclearexcept(FE_ALL_EXCEPT);
        errno = EDOM;
        begin("first");
        end("first");
        SAY("errno %d\n", errno);
        communicate(100000);
        SAY("flags %x\n", fetestexcept(FE_ALL_EXCEPT));
        SAY("%s\n", dlerror() ?: "no error");
    }
    HABIT("call-in-handler") poll_from_a_handler_while_allocating();
    HABIT("coroutine") in_a_coroutine(without_a_caller);
    HABIT("descriptors") reopen_standard_input(), SAY("%d are open\n", open_descriptors());
    HABIT("child") SAY("%d\n", system("echo \"[$LD_PRELOAD][$ASAN_OPTIONS]\"; grep -c libmpi /proc/self/maps"));
    HABIT("small-signal-stack") {
        sigaltstack(&(stack_t){.ss_sp = malloc(2048), .ss_size = 2048}, NULL);
        compute_for(0.2);
    }
    communicate(100000);
    feclearexcept(FE_ALL_EXCEPT);
    MPI_Finalize();
    HABIT("thread-state") SAY("flags after the end %x\n", fetestexcept(FE_ALL_EXCEPT));
    HABIT("main-thread-exit") {
        atexit(say_goodbye);
        pthread_create(&thread, NULL, outlive_main, NULL);
        pthread_exit(NULL);
    }
    SAY("done\n");
    return 0;
}
