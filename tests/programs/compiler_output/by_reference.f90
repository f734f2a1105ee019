! The counter is passed by address, and loaded again after the call.
subroutine fill(a, n)
  real :: a(1000), t
  integer :: n, i
  do i = 1, n ! is: unknown
    call work(i, t)
    a(i) = t
  end do
  do i = 1, n ! is: unknown
    if (a(i) > 0) call work(i, t)
  end do
end
