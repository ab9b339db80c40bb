/* The conformance suite. Each case is a region of its own on each rank, and states beside its calls
 * what the profile must hold. Those figures are worked out from the standard, never asked of MPI.
 *
 * Each rank writes them to `expected.<rank>`, and what it saw of MPI's results to `seen.<rank>`,
 * which must be the same without the profiler. With -DLARGE, calls take their large-count forms. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef LARGE
#define SIZED(function) function##_c
#define SIZED_NAME(function) #function "_c"
typedef MPI_Count count_type;
typedef MPI_Aint offset_type;
#else
#define SIZED(function) function
#define SIZED_NAME(function) #function
typedef int count_type;
typedef int offset_type;
#endif

/* Open MPI 5 has MPI 4's calls but for the large counts, and says that it is MPI 3. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4
#endif

#define WORLD MPI_COMM_WORLD
#define ROOM 1024
/* For a count that MPI must ignore. */
#define GARBAGE 999999

extern int rank, ranks, left, right;
/* Filled anew for each case. */
extern int outbox[ROOM], inbox[ROOM];
/* Two ints with a gap between them: 8 bytes, with an extent of 12. */
extern MPI_Datatype pair;

/* Ends the last case, and begins one with this printf-style name. */
void begin_case(const char *format, ...);
/* For other threads: a region, whose name `expect_in` takes. */
void begin_region(const char *name);
void end_region(const char *name);

/* These calls and bytes, added to what was stated before. With 0 calls, the path must be absent. */
void expect(const char *function, int calls, long long bytes_in, long long bytes_out);
void expect_in(const char *region, const char *function, int calls, long long in, long long out);
/* One point-to-point message, to or from a world rank. */
void sent(int to, long long bytes);
void got(int from, long long bytes);
/* One block of a collective, from a world rank. An empty one doesn't count. */
void got_block(int from, long long bytes);
/* Calls on the communicator of this name. */
void expect_on(const char *communicator, int calls, long long bytes_in, long long bytes_out);

void see(const char *what, long long value);
void see_status(const MPI_Status *status);
/* Ends the job unless the condition holds, as the case would not test what it claims to. */
#define REQUIRE(condition) require(condition, #condition)
void require(int holds, const char *condition);

/* Makes one call that has a large-count form, and states its bytes. */
#define MOVES(in, out, function, ...) \
    (expect(SIZED_NAME(function), 1, in, out), SIZED(function)(__VA_ARGS__))
/* The same for any other call. */
#define CALLS(in, out, function, ...) (expect(#function, 1, in, out), function(__VA_ARGS__))
#define BY_RANK(first, second, third) (rank == 0 ? (first) : rank == 1 ? (second) : (third))

void collectives(void), by_communicator(void), point_to_point(void), completion(void), errors(void), one_sided(void),
    files(void), threads(void), steady_memory(void), control(void), huge_message(void),
    random_program(unsigned seed);
