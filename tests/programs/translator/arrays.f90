! Array expressions, the run-time library's matmul, and formatted output.
program arrays
  implicit none
  integer, parameter :: n = 61
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: i, j
  allocate (a(n, n))
  do j = 1, n
    do i = 1, n
      a(i, j) = cos(real(i * j, 8))
    end do
  end do
  b = matmul(a, transpose(a))
  where (b < 0) b = a
  do j = 1, n, 6
    print '(i4, 2es20.10)', maxloc(b(:, j)), sum(b(:, j)), abs(cmplx(a(1, j), b(2, j), 8)**3)
  end do
end program
