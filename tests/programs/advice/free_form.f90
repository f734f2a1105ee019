! Loops in free-form Fortran. tests/planner/test_advice.c explains the comments above them.
module data
  implicit none
  integer, parameter :: n = 3000, dp = kind(1d0)
  real(dp) :: x(n), y(n), held
  integer :: key(n)
  type pair
    real(dp) :: a = 0, b = 0
  end type pair
  interface doubled
    module procedure doubled_real
  end interface
contains
  subroutine show(extra)
    real(dp), intent(in) :: extra
    print '(2f20.6)', sum(y), extra
    y = 0
  end subroutine show

  real(dp) function doubled_real(value)
    real(dp), intent(in) :: value
    held = value
    doubled_real = 2 * held
  end function

  subroutine split(value, whole, part)
    real(dp), intent(in) :: value
    real(dp), intent(out) :: whole, part
    whole = aint(value); part = value - whole
  end subroutine split

  pure function total(values) result(s)
    real(dp), intent(in) :: values(:)
    real(dp) :: s
    integer :: i
    s = 0
    ! needs: can hold no directive
    do i = 1, size(values)
      s = s + values(i)
    end do
  end function total
end module data

program loops
  use data
  implicit none
  integer :: i
  do i = 1, n
    x(i) = mod(i * 37, 101) * 0.25d0
    key(i) = 1 + mod(i * 7, 16)
  end do
  y = 0
  call scalars()
  call arrays(8)
  call forms()
contains
  subroutine scalars()
    real(dp) :: t, Whole, part, s, low, high
    real(dp) :: a_name_that_is_long_enough_to_fill_a_line, another_name_that_is_just_as_long_as_that
    logical :: every
    integer :: i, j, bits, k, found
    s = 0; low = 9; high = 0; every = .true.; bits = 0; k = 0; found = 0
    ! gives: private(t,part,whole) reduction(+:s) reduction(min:low) reduction(max:high) reduction(.and.:every) reduction(ior:bits)
    DO i = 1, n ! t = 'comment'
      T = 0
      do j = 1, 3
        t = t + x(i) & ! a comment
            & * j
      end do
      call split(t, part=part, whole=whole)
      s = s + whole - part
      low = min(low, t, 5d0)
      if (t .gt. high) high = t
      every = every .and. t >= 0
      bits = ior(bits, key(i))
    ENDDO
    ! gives: private(a_name_that_is_long_enough_to_fill_a_line,another_name_that_is_just_as_long_as_that) lastprivate(t) lastprivate(conditional:found) linear(k:1)
    rows: do i = n, 1, -1
      k = k + 1
      a_name_that_is_long_enough_to_fill_a_line = x(k)
      select case (key(i))
      case (1:3)
        another_name_that_is_just_as_long_as_that = 1
        found = i
      case default
        another_name_that_is_just_as_long_as_that = 2
      end select
      t = a_name_that_is_long_enough_to_fill_a_line + another_name_that_is_just_as_long_as_that
      if (t > 9) cycle rows
      y(i) = t
    end do rows
    ! needs: `held`
    do i = 1, n
      y(i) = y(i) + doubled(x(i))
    end do
    call show(s + low + high + merge(1, 0, every) + bits + t + found + total(x))
  end subroutine scalars

  subroutine arrays(m)
    integer, intent(in) :: m
    real(dp) :: v(3), work(m), force(3)
    real(dp), allocatable :: row(:), count(:)
    real(dp), pointer :: pointed(:)
    type(pair) :: p, q
    integer :: i, k
    allocate (row(m), count(16), pointed(2))
    count = 0
    force = 0
    ! scratch=work scratch=@4 gives: private(v,work,p) firstprivate(row)
    do i = 1, n
      v = [x(i), 1d0, 2d0]
      work(1:m) = v(1)
      do k = 1, m
        row(k) = work(k) + k
      end do
      p%a = row(2)
      y(i) = p%a + sum(row) + dot_product(v, v)
    end do
    ! reduced=@1 gives: reduction(+:count,force)
    do i = 1, n
      count(key(i)) = count(key(i)) + x(i)
      force(:) = force(:) + x(i)
    end do
    ! needs: same part of `q`
    do i = 1, n
      q%a = q%a + x(i)
    end do
    ! needs: behind `pointed`
    do i = 1, n
      pointed(1) = x(i)
      y(i) = y(i) + pointed(1)
    end do
    ! gives:
    do i = 1, n
      block
        real(dp) :: own
        own = x(i)
        associate (cell => y(i))
          cell = cell + own
        end associate
      end block
    end do
    call show(count(3) + force(2) + q%a)
    deallocate (pointed)
  end subroutine arrays

  subroutine forms()
    integer :: i, k
    ! needs: leaves the loop early
    do i = 1, n
      if (x(i) < 0) exit
      y(i) = 1
    end do
    ! needs: plain `do`
    do concurrent (i = 1:n)
      y(i) = y(i) + 1
    end do
    ! gives:
    do k = 0, 9
      forall (i = 1:n / 10) y(k * (n / 10) + i) = i
    end do
    ! needs: another iteration writes
    do i = 2, n
      key(i) = key(i - 1) + 1
    end do
    ! needs: workshare
    y = y + x
    call show(0d0)
  end subroutine forms
end program loops
