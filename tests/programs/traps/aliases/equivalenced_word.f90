! Reads a real's bits through an equivalence, which a private copy of either name breaks.
program main
  implicit none
  integer, parameter :: n = 200000
  integer :: key(n), i, r, bits
  real :: value
  equivalence (value, bits)
  key = 0
  do r = 1, 250
    do i = 1, n
      value = sin(i * 0.01 + r)
      key(i) = ieor(key(i), ishft(bits, -12))
    end do
  end do
  print *, key(1000), key(150000), sum(iand(key, 255))
end program
