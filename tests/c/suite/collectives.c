/* Every collective in every form, on 3 ranks. Whatever MPI must ignore is null or garbage. */
#include "suite.h"

static enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
static const char *setting;
static MPI_Request request;
static int uses;

static void begin_collective(const char *name) {
    /* MPICH 4.0.2 fails to start a persistent scatter a second time. */
    uses = strcmp(name, "scatter") ? 2 : 1;
    begin_case("%s %s, %s", (const char *[]){"blocking", "nonblocking", "persistent"}[form], name, setting);
}

#ifdef HAS_MPI_4
#define LAST_FORM PERSISTENT
#define AS_PERSISTENT(call, in, out, function, ...)                 \
    call(0, 0, function, __VA_ARGS__, MPI_INFO_NULL, &request);     \
    for (int use = 0; use < uses; use++) {                          \
        CALLS(in, out, MPI_Start, &request);                        \
        CALLS(0, 0, MPI_Wait, &request, MPI_STATUS_IGNORE);         \
    }                                                               \
    MPI_Request_free(&request);
#else
#define LAST_FORM NONBLOCKING
#define AS_PERSISTENT(...)
#endif

#define IN_FORM(call, in, out, Name, name, ...)                          \
    do {                                                                 \
        begin_collective(#name);                                         \
        if (form == BLOCKING) {                                          \
            call(in, out, MPI_##Name, __VA_ARGS__);                      \
        } else if (form == NONBLOCKING) {                                \
            call(in, out, MPI_I##name, __VA_ARGS__, &request);           \
            CALLS(0, 0, MPI_Wait, &request, MPI_STATUS_IGNORE);          \
        } else {                                                         \
            AS_PERSISTENT(call, in, out, MPI_##Name##_init, __VA_ARGS__) \
        }                                                                \
    } while (0)
#define RUN(...) IN_FORM(MOVES, __VA_ARGS__)

/* A buffer, and one with a block for each rank, that are significant only if `is`. */
#define BUFFER(is, buffer, count, type) \
    (is) ? buffer : NULL, (is) ? count : GARBAGE, (is) ? type : MPI_DATATYPE_NULL
#define BLOCKS(is, buffer, counts) \
    (is) ? buffer : NULL, (is) ? counts : NULL, (is) ? offsets : NULL, (is) ? MPI_INT : MPI_DATATYPE_NULL
#define OR_IN_PLACE(is, buffer, count, type) \
    (is) ? MPI_IN_PLACE : buffer, (is) ? GARBAGE : count, (is) ? MPI_DATATYPE_NULL : type

/* States the blocks that the last collective has received. */
static void blocks_from(int from, int bytes) {
    for (int use = 0; use < (form == PERSISTENT ? uses : 1); use++) got_block(from, bytes);
}

static void blocks_from_each(int first, int second, int third) {
    blocks_from(0, first), blocks_from(1, second), blocks_from(2, third);
}

static const count_type counts[] = {1, 2, 4}, twos[] = {2, 2, 2};
static const offset_type offsets[] = {0, 16, 32}, byte_offsets[] = {0, 64, 128};
static const MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};

/* The bytes are the same in place as not. Rank 1 is the root. */
static void within_a_group(int in_place) {
    setting = in_place ? "in place" : "apart";
    int is_root = rank == 1, at_root = in_place && is_root, own = counts[rank];
    void *values = in_place ? MPI_IN_PLACE : outbox;

    RUN(BY_RANK(0, 24, 0), 8, Gather, gather, OR_IN_PLACE(at_root, outbox, 1, pair),
        BUFFER(is_root, inbox, 2, MPI_INT), 1, WORLD);
    RUN(BY_RANK(0, 28, 0), BY_RANK(4, 8, 16), Gatherv, gatherv,
        OR_IN_PLACE(at_root, outbox, own, MPI_INT), BLOCKS(is_root, inbox, counts), 1, WORLD);
    if (is_root) blocks_from_each(4, 8, 16);
    RUN(8, BY_RANK(0, 24, 0), Scatter, scatter, BUFFER(is_root, outbox, 2, MPI_INT),
        OR_IN_PLACE(at_root, inbox, 1, pair), 1, WORLD);
    RUN(BY_RANK(4, 8, 16), BY_RANK(0, 28, 0), Scatterv, scatterv, BLOCKS(is_root, outbox, counts),
        OR_IN_PLACE(at_root, inbox, own, MPI_INT), 1, WORLD);
    blocks_from(1, 4 * own);
    RUN(24, 8, Allgather, allgather, OR_IN_PLACE(in_place, outbox, 1, pair), inbox, 2, MPI_INT, WORLD);
    RUN(28, BY_RANK(4, 8, 16), Allgatherv, allgatherv, OR_IN_PLACE(in_place, outbox, own, MPI_INT),
        inbox, counts, offsets, MPI_INT, WORLD);
    blocks_from_each(4, 8, 16);
    RUN(24, 24, Alltoall, alltoall, OR_IN_PLACE(in_place, outbox, 1, pair), inbox, 2, MPI_INT, WORLD);
    RUN(BY_RANK(0, 12, 0), 12, Reduce, reduce, at_root ? MPI_IN_PLACE : outbox,
        is_root ? inbox : NULL, 3, MPI_INT, MPI_SUM, 1, WORLD);
    RUN(12, 12, Allreduce, allreduce, values, inbox, 3, MPI_INT, MPI_SUM, WORLD);
    RUN(12, 12, Scan, scan, values, inbox, 3, MPI_INT, MPI_SUM, WORLD);
    RUN(BY_RANK(0, 12, 12), 12, Exscan, exscan, values, inbox, 3, MPI_INT, MPI_SUM, WORLD);
    RUN(BY_RANK(4, 8, 16), 28, Reduce_scatter, reduce_scatter, values, inbox, counts, MPI_INT, MPI_SUM, WORLD);
    RUN(8, 24, Reduce_scatter_block, reduce_scatter_block, values, inbox, 2, MPI_INT, MPI_SUM, WORLD);

    if (in_place) {
        const count_type mutual[] = {rank + 1, rank + 2, rank + 3};
        RUN(BY_RANK(24, 36, 48), BY_RANK(24, 36, 48), Alltoallv, alltoallv, MPI_IN_PLACE, NULL, NULL,
            MPI_DATATYPE_NULL, inbox, mutual, offsets, MPI_INT, WORLD);
        blocks_from_each(4 * rank + 4, 4 * rank + 8, 4 * rank + 12);
        RUN(BY_RANK(24, 36, 48), BY_RANK(24, 36, 48), Alltoallw, alltoallw, MPI_IN_PLACE, NULL, NULL,
            NULL, inbox, mutual, byte_offsets, ints, WORLD);
        blocks_from_each(4 * rank + 4, 4 * rank + 8, 4 * rank + 12);
        return;
    }
    IN_FORM(CALLS, 0, 0, Barrier, barrier, WORLD);
    RUN(BY_RANK(40, 0, 40), BY_RANK(0, 40, 0), Bcast, bcast, inbox, 5, pair, 1, WORLD);
    const count_type owns[] = {own, own, own};
    RUN(BY_RANK(12, 24, 48), 28, Alltoallv, alltoallv, outbox, counts, offsets, MPI_INT, inbox, owns,
        offsets, MPI_INT, WORLD);
    blocks_from_each(4 * own, 4 * own, 4 * own);

#ifdef OPEN_MPI /* It refuses a null type, even with a count of 0. */
    const MPI_Datatype types[] = {MPI_SHORT, pair, MPI_CHAR};
#else
    const MPI_Datatype types[] = {MPI_SHORT, pair, MPI_DATATYPE_NULL};
#endif
    const count_type some[] = {1, 2, 0}, mine[] = {some[rank], some[rank], some[rank]};
    const MPI_Datatype my_types[] = {types[rank], types[rank], types[rank]};
    RUN(BY_RANK(6, 48, 0), 18, Alltoallw, alltoallw, outbox, some, byte_offsets, types, inbox, mine,
        byte_offsets, my_types, WORLD);
    for (int from = 0; from < 3; from++) blocks_from(from, BY_RANK(2, 16, 0));
}

/* Rank 1 is one group, and ranks 2 and 0, in that order, are the other. */
static void between_groups(MPI_Comm inter) {
    int alone = rank == 1, own = BY_RANK(2, 1, 1);

    setting = "rooted in the group of two";
    int root = BY_RANK(MPI_PROC_NULL, 0, MPI_ROOT), is_root = rank == 2;
    RUN(BY_RANK(0, 20, 0), BY_RANK(0, 0, 20), Bcast, bcast, inbox, 5, MPI_INT, root, inter);
    RUN(BY_RANK(0, 0, 12), BY_RANK(0, 12, 0), Reduce, reduce, outbox, inbox, 3, MPI_INT, MPI_SUM, root, inter);
    RUN(BY_RANK(0, 0, 8), BY_RANK(0, 8, 0), Gather, gather, outbox, 1, pair, inbox, 2, MPI_INT, root, inter);
    RUN(BY_RANK(0, 4, 0), BY_RANK(0, 0, 4), Scatterv, scatterv, BLOCKS(is_root, outbox, counts), inbox, 1,
        MPI_INT, root, inter);
    if (alone) blocks_from(2, 4);

    setting = "rooted in the group of one";
    root = alone ? MPI_ROOT : 0;
    RUN(BY_RANK(0, 12, 0), BY_RANK(8, 0, 4), Gatherv, gatherv, outbox, own, MPI_INT,
        BLOCKS(alone, inbox, counts), root, inter);
    if (alone) blocks_from_each(8, 0, 4);
    RUN(BY_RANK(8, 0, 8), BY_RANK(0, 16, 0), Scatter, scatter, outbox, 2, MPI_INT, inbox, 1, pair, root, inter);

    setting = "between groups";
    RUN(BY_RANK(8, 16, 8), 8, Allgather, allgather, outbox, 2, MPI_INT, inbox, 2, MPI_INT, inter);
    RUN(BY_RANK(4, 12, 4), BY_RANK(8, 4, 4), Allgatherv, allgatherv, outbox, own, MPI_INT, inbox, counts,
        offsets, MPI_INT, inter);
    alone ? blocks_from_each(8, 0, 4) : blocks_from(1, 4);
    RUN(BY_RANK(8, 16, 8), BY_RANK(8, 16, 8), Alltoall, alltoall, outbox, 1, pair, inbox, 2, MPI_INT, inter);
    const count_type owns[] = {own, own};
    RUN(BY_RANK(8, 8, 4), BY_RANK(4, 12, 4), Alltoallv, alltoallv, outbox, counts, offsets, MPI_INT, inbox,
        owns, offsets, MPI_INT, inter);
    alone ? blocks_from_each(4, 0, 4) : blocks_from(1, 4 * own);
    RUN(12, 12, Allreduce, allreduce, outbox, inbox, 3, MPI_INT, MPI_SUM, inter);
    const count_type whole[] = {3};
    RUN(BY_RANK(8, 12, 4), 12, Reduce_scatter, reduce_scatter, outbox, inbox, alone ? whole : counts,
        MPI_INT, MPI_SUM, inter);
}

struct neighbourhood {
    const char *name;
    MPI_Comm comm;
    /* Negative for none. */
    int sources[2];
    /* With two ints in each block. */
    int even_in, even_out;
    /* With counts[r] ints in each block from rank r. */
    int uneven_in, uneven_out;
};

/* With ints[r] ints from rank r. */
static void blocks_from_neighbours(struct neighbourhood n, const count_type *ints) {
    for (int i = 0; i < 2; i++)
        if (n.sources[i] >= 0) blocks_from(n.sources[i], 4 * ints[n.sources[i]]);
}

static void among_neighbours(struct neighbourhood n) {
    setting = n.name;
    const count_type own = counts[rank], owns[] = {own, own};
    const MPI_Aint far_offsets[] = {0, 64};
    count_type theirs[2];
    for (int i = 0; i < 2; i++) theirs[i] = n.sources[i] < 0 ? 9 : counts[n.sources[i]];

    RUN(n.even_in, n.even_out ? 8 : 0, Neighbor_allgather, neighbor_allgather, outbox, 1, pair, inbox, 2,
        MPI_INT, n.comm);
    blocks_from_neighbours(n, twos);
    RUN(n.uneven_in, n.even_out ? BY_RANK(4, 8, 16) : 0, Neighbor_allgatherv, neighbor_allgatherv, outbox,
        own, MPI_INT, inbox, theirs, offsets, MPI_INT, n.comm);
    blocks_from_neighbours(n, counts);
    RUN(n.even_in, n.even_out, Neighbor_alltoall, neighbor_alltoall, outbox, 1, pair, inbox, 2, MPI_INT, n.comm);
    blocks_from_neighbours(n, twos);
    RUN(n.uneven_in, n.uneven_out, Neighbor_alltoallv, neighbor_alltoallv, outbox, owns, offsets, MPI_INT,
        inbox, theirs, offsets, MPI_INT, n.comm);
    blocks_from_neighbours(n, counts);
#if defined MPICH && !defined LARGE
    /* 4.0.2 reads past its copy of the counts if a rank has more sources than destinations. */
    if (!strcmp(n.name, "downhill")) return;
#endif
    RUN(n.uneven_in, n.uneven_out, Neighbor_alltoallw, neighbor_alltoallw, outbox, owns, far_offsets, ints,
        inbox, theirs, far_offsets, ints, n.comm);
    blocks_from_neighbours(n, counts);
}

static void beyond_32_bits(void) {
    setting = "5 GiB to nobody";
    MPI_Datatype mebibyte;
    MPI_Type_contiguous(1 << 20, MPI_BYTE, &mebibyte);
    MPI_Type_commit(&mebibyte);
    RUN(0, 5368709120, Bcast, bcast, inbox, 5120, mebibyte, 0, MPI_COMM_SELF);
    MPI_Type_free(&mebibyte);
}

void collectives(void) {
    MPI_Comm side, inter, line, triangle, downhill;
    MPI_Comm_split(WORLD, rank == 1, -rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 1 ? 2 : 1, 0, &inter);
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    MPI_Graph_create(WORLD, 3, (int[]){2, 4, 6}, (int[]){1, 2, 0, 2, 0, 1}, 0, &triangle);
    /* Each rank sends to all higher ones. */
    const int order[] = {0, 1, 2}, weights[] = {1, 1};
    MPI_Dist_graph_create_adjacent(WORLD, rank, order, weights, 2 - rank, order + rank + 1, weights,
                                   MPI_INFO_NULL, 0, &downhill);

    for (form = BLOCKING; form <= LAST_FORM; form++) {
        within_a_group(0);
        within_a_group(1);
        between_groups(inter);
        among_neighbours((struct neighbourhood){"on a line", line, {rank - 1, BY_RANK(1, 2, -1)},
            BY_RANK(8, 16, 8), BY_RANK(8, 16, 8), BY_RANK(8, 20, 8), BY_RANK(4, 16, 16)});
        among_neighbours((struct neighbourhood){"in a triangle", triangle, {BY_RANK(1, 0, 0), BY_RANK(2, 2, 1)},
            16, 16, BY_RANK(24, 20, 12), BY_RANK(8, 16, 32)});
        among_neighbours((struct neighbourhood){"downhill", downhill, {BY_RANK(-1, 0, 0), BY_RANK(-1, -1, 1)},
            BY_RANK(0, 8, 16), BY_RANK(16, 8, 0), BY_RANK(0, 4, 12), BY_RANK(8, 8, 0)});
        beyond_32_bits();
    }
}
