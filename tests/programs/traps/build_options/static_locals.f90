! Legacy code built with -fno-automatic, which makes a routine's work array static.
! flags: -fno-automatic
subroutine moment(x, m)
  implicit none
  real(8) :: x, m, w(2)
  w(1) = sin(x)
  w(2) = cos(x) + w(1)
  m = w(1) * w(2) + w(2)
end subroutine
program main
  implicit none
  integer, parameter :: n = 200000
  real(8) :: a(n), m
  integer :: i, r
  integer(8) :: digest
  a = 0
  do r = 1, 80
    do i = 1, n
      call moment(i * 0.37d0 + r, m)
      a(i) = a(i) + m
    end do
  end do
  digest = 0
  do i = 1, n
    digest = mod(digest * 31 + int(a(i) * 1000, 8), 1000000007_8)
  end do
  print *, digest
end program
