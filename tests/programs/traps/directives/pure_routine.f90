! The hot loop is in a pure subroutine, where a directive does not compile.
module kernels
  implicit none
contains
  pure subroutine soften(a, shift)
    real(8), intent(inout) :: a(:)
    real(8), intent(in) :: shift
    integer :: i
    do i = 1, size(a)
      a(i) = tanh(a(i) + shift * i)
    end do
  end subroutine
end module
program main
  use kernels
  real(8), allocatable :: a(:)
  integer :: r
  allocate(a(200000))
  a = 0
  do r = 1, 100
    call soften(a, 1d-7 * r)
  end do
  print *, a(1000), a(150000)
end program
