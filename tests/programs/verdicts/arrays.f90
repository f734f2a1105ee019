! Model-labelled loops over Fortran arrays.
module kernels
  implicit none
  real(8) :: shared_total
contains
  subroutine by_reference(n, a, b, total)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n)
    real(8), intent(out) :: b(n, n), total
    integer :: i, j
    total = 0
    do j = 1, n ! expect: reduction trip=200
      do i = 1, n ! expect: reduction trip=200
        b(i, j) = sqrt(a(j, i))
        total = total + b(i, j)
      end do
    end do
  end subroutine by_reference

  subroutine automatic_scratch(a, b)
    real(8), intent(in) :: a(:, :)
    real(8), intent(out) :: b(:, :)
    real(8) :: work(size(a, 1))
    integer :: i, j
    do j = 1, size(a, 2) ! expect: doall trip=200
      work = sqrt(a(:, j))
      do i = 2, size(a, 1) ! expect: serial trip=199
        work(i) = work(i) + 0.5d0 * work(i - 1)
      end do
      b(:, j) = work
    end do
  end subroutine automatic_scratch

  subroutine largest_change(a, b, change)
    real(8), intent(in) :: a(:, :), b(:, :)
    real(8), intent(out) :: change
    integer :: i, j
    change = 0
    do j = 1, size(a, 2) ! expect: reduction trip=200
      do i = 1, size(a, 1) ! expect: reduction trip=200
        change = max(change, abs(a(i, j) - b(i, j)))
      end do
    end do
  end subroutine largest_change

  subroutine sweep_columns(a)
    real(8), intent(inout) :: a(:, :)
    integer :: i, j
    do j = 2, size(a, 2) ! expect: serial trip=199
      do i = 1, size(a, 1) ! expect: doall trip=200
        a(i, j) = 0.5d0 * a(i, j) + 0.25d0 * a(i, j - 1) + 1
      end do
    end do
  end subroutine sweep_columns

  subroutine column_norms(a, norms)
    real(8), intent(in) :: a(:, :)
    real(8), intent(out) :: norms(:)
    integer :: j
    do j = 1, size(a, 2) ! expect: doall trip=200
      norms(j) = sqrt(sum(a(:, j)**2)) + maxval(a(:, j))
    end do
  end subroutine column_norms

  subroutine count_into_module(a)
    real(8), intent(in) :: a(:, :)
    integer :: j
    do j = 1, size(a, 2) ! expect: reduction trip=200
      shared_total = shared_total + dot_product(a(:, j), a(:, 1))
    end do
  end subroutine count_into_module

  ! True for a set processor time, then false once.
  logical function goes_on()
    real(8), save :: start = -1, times = 1
    real(8) :: now
    character(8) :: scale
    call cpu_time(now)
    if (start < 0) then
      start = now
      call get_environment_variable('TIME_SCALE', scale)
      if (scale /= '') read (scale, *) times
    end if
    goes_on = now - start < 0.04d0 * times
    if (.not. goes_on) start = -1
  end function goes_on
end module kernels

program arrays
  use kernels
  implicit none
  integer, volatile :: side = 200
  real(8), allocatable :: a(:, :), b(:, :), norms(:)
  real(8) :: total, change
  integer :: n

  n = side
  allocate (a(n, n), b(n, n), norms(n))
  call random_number(a)
  shared_total = 0
  do while (goes_on())
    call by_reference(n, a, b, total)
  end do
  do while (goes_on())
    call automatic_scratch(a, b)
  end do
  do while (goes_on())
    call largest_change(a, b, change)
  end do
  do while (goes_on())
    call sweep_columns(b)
  end do
  do while (goes_on())
    call column_norms(a, norms)
  end do
  do while (goes_on())
    call count_into_module(a)
  end do
  print *, total, change, sum(b), sum(norms), shared_total
end program arrays
