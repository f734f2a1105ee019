! An internal function reads the loop's index from its host, and so sees the shared one and not the thread's.
program main
  implicit none
  integer, parameter :: n = 200000
  real(8), allocatable :: a(:)
  integer :: i, r
  allocate(a(n))
  a = 0
  do r = 1, 100
    do i = 1, n
      a(i) = 0.5d0 * a(i) + source()
    end do
  end do
  print *, a(1000), a(150000)
contains
  real(8) function source()
    source = sin(i * 1d-3 + r) * exp(-i * 1d-6)
  end function
end program
