/* Uses known amounts of CPU time in known functions. The argument names a case. With -DLIBRARY it is a
   library for the case `loaded`. */
#include "../harm/harm.h"

#include "../filter.h"

#include <dlfcn.h>
#include <math.h>
#include <sys/syscall.h>
#include <time.h>

#define APART __attribute__((noinline, noipa))
#define CASE(name) if (!strcmp(argv[1], name))
/* Repeats a statement for so many milliseconds of the thread's CPU time. */
#define FOR_MS(ms) for (double until = cpu_ms() + (ms); cpu_ms() < until;)
#define SPIN(turns) for (int turn = 0; turn < (turns); turn++) sink = sink * 0.5 + 1

static __thread volatile double sink;

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#ifdef LIBRARY
void in_library(void) { FOR_MS(300) SPIN(100000); }
#else

APART static void shared(int ms) { FOR_MS(ms) SPIN(100000); }

APART static void opacity(int ms) {
    FOR_MS(ms) for (int cell = 1; cell < 10000; cell++) sink = pow(cell, sink * 0 + 1.7); /* @pow */
}

APART static void assemble(int rank) {
    shared(rank == 1 ? 900 : 300); /* @assemble */
    sink = 1;
}

APART static void solve(void) {
    shared(200); /* @solve */
    opacity(400);
    sink = 2;
}

APART static void brief(int turns) { SPIN(turns); }
APART static void longer(int turns) { SPIN(3 * turns); }

static pthread_barrier_t gate;
static void (*volatile task)(int);

static void *serve(void *unused) {
    while (pthread_barrier_wait(&gate), task) task(100000), pthread_barrier_wait(&gate);
    return NULL;
}

static void on_worker(const char *region, void (*work)(int)) {
    begin(region);
    task = work;
    pthread_barrier_wait(&gate);
    if (work) pthread_barrier_wait(&gate);
    end(region);
}

APART static void log_often(int file) {
    for (int line = 0; line < 200; line++) sink += write(file, "x", 1);
}

APART static void descend(int depth) {
    volatile char frame[200];
    frame[0] = 0;
    depth ? descend(depth - 1) : shared(200);
    frame[1] = 0;
}

APART static void with_large_frame(void) {
    volatile char frame[1 << 20];
    frame[0] = 0;
    opacity(200);
    frame[1] = 0;
}

/* Finds its frame through rbx, as the loader does while it binds a name. */
void realigned(int ms, void (*work)(int));
/* A jump without unwind tables, like those in lld's PLT. */
void stub(int turns);
void (*stubs_target)(int) = brief;
#ifdef __x86_64__
__asm__(".pushsection .text; .type realigned, @function; realigned: .cfi_startproc;"
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16; mov %rsp, %rbx; .cfi_def_cfa_register %rbx;"
        "and $-64, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; .cfi_def_cfa %rsp, 8; ret;"
        ".cfi_endproc; .size realigned, . - realigned;"
        "stub: jmp *stubs_target(%rip); .popsection");
#else
APART void realigned(int ms, void (*work)(int)) { work(ms), sink = 1; }
APART void stub(int turns) { stubs_target(turns); }
#endif

APART static void through_stub(int ms) { FOR_MS(ms) for (int call = 0; call < 100000; call++) stub(0); }

static void *work_briefly(void *unused) { return shared(200), NULL; }

APART static void wait_for_news(void) {
    int found;
    FOR_MS(600) for (int poll = 0; poll < 10000; poll++) MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, provided;
    pthread_t worker;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    /* The sampler starts meanwhile, however busy the machine. */
    usleep(300000);
    CASE("callers") assemble(rank), solve(); /* @main */
    CASE("regions") FOR_MS(1000) for (int turn = 0; turn < 100; turn++) {
        begin("brief"), brief(2000), end("brief");
        begin("longer"), longer(2000), end("longer");
    }
    CASE("worker") {
        pthread_barrier_init(&gate, NULL, 2);
        pthread_create(&worker, NULL, serve, NULL);
        for (int turn = 0; turn < 700; turn++) on_worker("brief", brief), on_worker("longer", longer);
        on_worker("end", NULL);
    }
    CASE("kernel") {
        int zeros = open("/dev/zero", O_RDWR);
        char *buffer = malloc(64 << 20);
        begin("mixed");
        FOR_MS(1000) brief(20000), log_often(zeros);
        end("mixed");
        begin("input");
        FOR_MS(400) sink += read(zeros, buffer, 64 << 20);
        end("input");
        shared(200);
    }
    CASE("turns") {
        int zeros = open("/dev/zero", O_RDONLY);
        char *buffer = calloc(1, 1 << 20);
        for (int turn = 0; turn < 150; turn++) {
            begin("input");
            FOR_MS(3) sink += read(zeros, buffer, 1 << 20);
            end("input");
            begin("arithmetic"), shared(7), end("arithmetic");
            MPI_Pcontrol(0);
            FOR_MS(3) sink += read(zeros, buffer, 1 << 20);
            MPI_Pcontrol(1);
        }
    }
    CASE("late-filter") {
        forbid_perf_events();
        pthread_create(&worker, NULL, work_briefly, NULL);
        pthread_join(worker, NULL);
        with_large_frame();
    }
    CASE("deep") descend(20), descend(5000), with_large_frame();
    /* The first has its callers just beyond the copy, and the second far beyond. */
    CASE("deeper") descend(170), descend(5000);
    CASE("unusual") realigned(300, shared), through_stub(600);
    CASE("polls") wait_for_news();
    CASE("loaded") ((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "in_library"))();
    CASE("killed") shared(400), raise(SIGTERM);
    CASE("forked") {
        int status;
        begin("forking");
        shared(50);
        /* It runs no fork handler, and the child lacks the kernel's rings. */
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) end("forking"), syscall(SYS_exit_group, 0);
        end("forking");
        printf("child %d\n", wait(&status) > 0 ? status : -1);
    }
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
#endif
