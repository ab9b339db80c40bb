/* What mpi.h defines as macros, and mpi-sys doesn't export. */
#include <mpi.h>

void *const MPISCOPE_IN_PLACE = MPI_IN_PLACE;
const MPI_Datatype MPISCOPE_BYTE = MPI_BYTE;
const MPI_Datatype MPISCOPE_COMMON_DATATYPES[22] = {
    MPI_DOUBLE, MPI_BYTE, MPI_INT, MPI_FLOAT, MPI_CHAR, MPI_INT32_T, MPI_INT64_T, MPI_UINT8_T,
    MPI_UINT32_T, MPI_UINT64_T, MPI_LONG, MPI_LONG_LONG, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
    MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_CHAR, MPI_PACKED, MPI_INT8_T, MPI_INT16_T, MPI_UINT16_T,
    MPI_SHORT, MPI_C_BOOL};
const MPI_Op MPISCOPE_NO_OP = MPI_NO_OP;
const MPI_Info MPISCOPE_INFO_NULL = MPI_INFO_NULL;
const int MPISCOPE_ROOT = MPI_ROOT;
const int MPISCOPE_ERR_IN_STATUS = MPI_ERR_IN_STATUS;
const int MPISCOPE_ERR_PENDING = MPI_ERR_PENDING;

#ifdef MPICH
const int MPISCOPE_IS_MPICH = 1;
#else
const int MPISCOPE_IS_MPICH = 0;
#endif

/* Whether a communicator without an error handler takes that of MPI_COMM_SELF, if the world has none. */
#if MPICH_NUMVERSION >= 40100000
const int MPISCOPE_FALLS_BACK_ON_SELF = 1;
#else
const int MPISCOPE_FALLS_BACK_ON_SELF = 0;
#endif
