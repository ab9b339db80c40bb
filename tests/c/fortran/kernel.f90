! A library in Fortran, for a program in another language.
subroutine plugin() bind(c)
  use mpi_f08
  implicit none
  integer :: rank, outgoing
  integer, volatile :: incoming
  type(MPI_Request) :: request
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  outgoing = 1
  call MPI_Irecv(incoming, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, request)
  call MPI_Send(outgoing, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
end subroutine
