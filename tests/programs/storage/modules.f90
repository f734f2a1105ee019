! Module variables, common blocks, allocatables and automatic arrays.
module rounds
  use iso_c_binding
  implicit none
  type mesh
    integer :: cells
    real(8), allocatable :: volume(:)
  end type
  integer(8) :: reversals = 0
  real, allocatable :: field(:, :)
  type(mesh) :: grid
  integer, volatile :: count = 3
  integer(8), parameter :: block = -1, any_extent = 0
  interface
    subroutine mark_loop(line, end_line) bind(c)
      integer, value :: line, end_line
    end subroutine
    subroutine expect(begin, size, text) bind(c)
      type(*) :: begin
      integer(8), value :: size
      character :: text(*)
    end subroutine
    subroutine stop() bind(c)
    end subroutine
  end interface
contains
  subroutine run(n)
    integer, intent(in) :: n
    integer :: round, best, seed, history(4)
    real :: fixed(10)
    real, allocatable :: scratch(:)
    integer, save :: saved
    common /state/ seed, history
    allocate (scratch(100 * n))
    do round = 1, n
      call mark_loop(35, 50)
      call expect(reversals, 8_8, 'reversals global' // c_null_char)
      call expect(saved, 4_8, 'saved global' // c_null_char)
      call expect(seed, 4_8, 'seed global' // c_null_char)
      call expect(history(1), 16_8, 'history global array' // c_null_char)
      call expect(grid%cells, 4_8, 'grid%cells global' // c_null_char)
      call expect(best, 4_8, 'best stack' // c_null_char)
      call expect(fixed(1), 40_8, 'fixed stack array' // c_null_char)
      call expect(field(1, 1), block, 'field heap array' // c_null_char)
      call expect(grid%volume(1), block, 'grid%volume heap array' // c_null_char)
      call expect(scratch(1), block, 'scratch heap array' // c_null_char)
      call stop()
      scratch(round) = best
      reversals = reversals + 1
    end do
  end subroutine
end module

program modules
  use rounds
  implicit none
  integer, allocatable :: lengths(:)
  allocate (field(30, 30), grid%volume(200), lengths(100 * count))
  call expect(lengths(1), block, 'lengths heap array' // c_null_char)
  call run(count)
  print *, lengths(count)
end program
