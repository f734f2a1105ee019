! A module's counter and scratch, and output. tests/planner/test_rewrite.c explains the comments.
module costs
  implicit none
  integer(8) :: calls = 7
  integer :: digits(8)
  integer, volatile :: effort = 50
contains
  integer function cost(seed)
    integer, intent(in) :: seed
    integer :: step
    calls = calls + 1
    cost = seed
    do step = 1, effort
      cost = mod(cost * 75 + 74, 65537)
    end do
  end function cost

  integer function digit_of(seed)
    integer, intent(in) :: seed
    integer :: k
    do k = 1, 8
      digits(k) = mod(seed / k, 10)
    end do
    digit_of = digits(1 + mod(cost(seed), 8))
  end function digit_of
end module costs

program rewrites
  use costs
  implicit none
  integer :: i, value, best, place, results(600)
  best = 0
  place = 0
  ! reduced=calls flow=best edits: `ordered`
  do i = 1, 600
    value = mod(cost(i), 9)
    if (value > best) then
      best = value
      place = i
    end if
  end do
  ! reduced=calls state=write@print~*,~i, edits: merge the copies
  do i = 1, 600
    value = cost(i)
    if (mod(value, 40) == 0) print *, i, value
  end do
  ! reduced=calls scratch=digits edits: threadprivate
  do i = 1, 600
    results(i) = digit_of(i)
  end do
  print *, best, place, calls, sum(results * [(i, i = 1, 600)])
end program rewrites
