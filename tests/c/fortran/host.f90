! A program in Fortran, for a library in another language.
program host
  use mpi
  implicit none
  interface
    subroutine solver() bind(c)
    end subroutine
  end interface
  integer :: error
  call MPI_Init(error)
  call solver()
  call MPI_Finalize(error)
end program
