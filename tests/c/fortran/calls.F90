! The same calls through each of Fortran's three bindings, on 2 ranks. Like the C suite, it writes what the profile
! must hold to `expected.<rank>`. -DF08 and -DMODULE pick `use mpi_f08` and `use mpi`; without either it includes mpif.h.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define SOURCE_OF(status) status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define SOURCE_OF(status) status(MPI_SOURCE)
#endif

program calls
  use mpiscope
#if defined F08
  use mpi_f08
#elif defined MODULE
  use mpi
#endif
  implicit none
#if !defined F08 && !defined MODULE
  include 'mpif.h'
#endif
  integer, parameter :: expected = 20
  character, parameter :: tab = achar(9)
  character(40) :: region, file
  integer :: rank, other, error, index, round
  integer :: outbox(64), counts(2), offsets(2)
  integer, volatile :: inbox(64)
  double precision :: values(3)
  logical :: is_done
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Comm) :: reversed
  HANDLE(MPI_Datatype) :: triple
  STATUS(status)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  other = 1 - rank
  outbox = rank + 1
  write (file, '(a, i0)') 'expected.', rank
  open (expected, file=file)

  call begin('in place')
  values = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, values, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error) ! @allreduce
  call expect('MPI_Allreduce', 24, 24)
  if (any(values /= 3)) error stop 'the sum is wrong'
  counts = [2, 5]
  offsets = [0, 8]
  call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, inbox, counts, offsets, MPI_INTEGER, MPI_COMM_WORLD, error)
  call expect('MPI_Allgatherv', 28, 4 * counts(rank + 1))
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call expect('MPI_Barrier', 0, 0)
  call mpiscope_region_end(region)

  call begin('ignored statuses')
  do round = 1, 2
    call MPI_Irecv(inbox, 64, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(outbox, 3 + rank, MPI_INTEGER, other, 7, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call expect('MPI_Irecv', 12 + 4 * other, 0)
    call expect('MPI_Isend', 0, 12 + 4 * rank)
    call expect('MPI_Waitall', 0, 0)
    call swapped(12 + 4 * other, 12 + 4 * rank)
  end do
  call MPI_Sendrecv(outbox, 1, MPI_INTEGER, other, 0, inbox, 9, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE, error)
  call expect('MPI_Sendrecv', 4, 4)
  call swapped(4, 4)
  if (inbox(1) /= other + 1) error stop 'the message is wrong'
  call mpiscope_region_end(region)

  call begin('wildcards')
  call MPI_Comm_split(MPI_COMM_WORLD, 0, other, reversed, error)
  call expect('MPI_Comm_split', 0, 0)
  call MPI_Type_contiguous(3, MPI_INTEGER, triple, error)
  call MPI_Type_commit(triple, error)
  call MPI_Send_init(outbox, 2, triple, rank, 1, reversed, requests(2), error)
  call MPI_Start(requests(2), error)
  call MPI_Recv(inbox, 64, MPI_INTEGER, MPI_ANY_SOURCE, 1, reversed, status, error)
  call MPI_Wait(requests(2), MPI_STATUS_IGNORE, error)
  call MPI_Request_free(requests(2), error)
  if (SOURCE_OF(status) /= rank) error stop 'the status is wrong'
  call expect('MPI_Start', 0, 24)
  call expect('MPI_Recv', 24, 0)
  call expect('MPI_Wait', 0, 0)
  call swapped(24, 24)

  call MPI_Irecv(inbox, 64, MPI_INTEGER, MPI_ANY_SOURCE, 2, reversed, requests(1), error)
  call MPI_Send(outbox, 5, MPI_INTEGER, rank, 2, reversed, error)
  is_done = .false.
  do while (.not. is_done)
    call MPI_Testany(1, requests, index, is_done, MPI_STATUS_IGNORE, error)
    call expect('MPI_Testany', 0, 0)
  end do
  call expect('MPI_Irecv', 20, 0)
  call expect('MPI_Send', 0, 20)
  call swapped(20, 20)
  call mpiscope_region_end(region)

  close (expected)
  call MPI_Finalize(error)

contains

  subroutine begin(name)
    character(*), intent(in) :: name
    write (region, '(2a, i0)') name, ' on rank ', rank
    call mpiscope_region_begin(region)
  end subroutine

  subroutine expect(name, bytes_in, bytes_out)
    character(*), intent(in) :: name
    integer, intent(in) :: bytes_in, bytes_out
    write (expected, '(8a, i0, a, i0)') 'path', tab, trim(region), '/', name, tab, '1', tab, bytes_in, tab, bytes_out
  end subroutine

  ! One message from the other rank, and one to it.
  subroutine swapped(bytes_in, bytes_out)
    integer, intent(in) :: bytes_in, bytes_out
    character(*), parameter :: layout = '(2a, i0, a, i0, 3a, i0)'
    write (expected, layout) 'got', tab, other, ' to ', rank, tab, '1', tab, bytes_in
    write (expected, layout) 'sent', tab, rank, ' to ', other, tab, '1', tab, bytes_out
  end subroutine
end program
