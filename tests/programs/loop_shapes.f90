! Counted loops, open loops and array statements.
subroutine shape_nest(a, n)
  integer :: n, i, j
  real :: a(n, n)
  columns: do j = 1, n ! LOOP
    do i = 2, n ! LOOP
      a(i, j) = a(i - 1, j) * 0.5 + 1
    end do
  end do columns
end subroutine

subroutine shape_array_statement(a, b, n, steps)
  integer :: n, steps, step
  real :: a(n, n), b(n, n)
  do step = 1, steps ! LOOP
    a = a * 0.5 + b ! LOOP
    call observe_all(a)
  end do
end subroutine

subroutine shape_open(x)
  real :: x
  do ! LOOP
    call observe(x)
    if (x < 1) exit
  end do
  do while (x < 9) ! LOOP
    call observe(x)
  end do
end subroutine

subroutine shape_triangle(x, bins, n)
  integer :: n, i, j, bin, bins(*)
  real :: x(n, n)
  do i = 1, n ! LOOP
    do j = i + 1, n ! LOOP
      bin = int(sum((x(:, j) - x(:, i))**2)) ! LOOP
      bins(bin) = bins(bin) + 1
    end do
  end do
end subroutine
