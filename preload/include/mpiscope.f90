! Regions for Fortran programs that link libmpiscope_preload.so. Compile this file with the program:
!
!     mpifort mpiscope.f90 app.f90 -lmpiscope_preload
!
! The procedures are those of mpiscope.h. Blanks at the end of a name don't count.
module mpiscope
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_null_char
  implicit none
  private
  public :: mpiscope_init, mpiscope_region_begin, mpiscope_region_end, mpiscope_flush

  interface
    subroutine mpiscope_init() bind(c)
    end subroutine

    function mpiscope_flush() bind(c)
      import :: c_int
      integer(c_int) :: mpiscope_flush
    end function

    subroutine begin_in_c(name) bind(c, name='mpiscope_region_begin')
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine

    subroutine end_in_c(name) bind(c, name='mpiscope_region_end')
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
  end interface

contains

  subroutine mpiscope_region_begin(name)
    character(*), intent(in) :: name
    call begin_in_c(trim(name) // c_null_char)
  end subroutine

  subroutine mpiscope_region_end(name)
    character(*), intent(in) :: name
    call end_in_c(trim(name) // c_null_char)
  end subroutine
end module
