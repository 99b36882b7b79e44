! Routines of every kind of parameter, and one that calls back.

double precision function Mixed(n, x, z, flag, step)
  integer, intent(in) :: n
  real, intent(in) :: x
  complex(8), intent(in) :: z
  logical, intent(in) :: flag
  integer(8), value :: step
  Mixed = merge(n * x + aimag(z) + step, -1d0, flag)
end function

logical function join(first, mark, second, width, joined)
  character(*), intent(in) :: first, mark, second
  integer, intent(in) :: width
  character(*), intent(out) :: joined
  joined = first // mark // second
  join = len(joined) == width .and. len(second) == 3
end function

real function visit(each)
  interface
    real function each(n, name, mark, flag, total)
      integer, intent(in) :: n
      character(*), intent(in) :: name, mark
      logical, intent(in) :: flag
      double precision, intent(inout) :: total
    end function
  end interface
  character(2000) :: long
  double precision :: total
  long = repeat('x', 1500)
  total = 0
  visit = each(2, 'two  ', '+', .true., total)
  visit = visit + each(1500, long, '-', .false., total)
  visit = visit + each(0, '', '+', .true., total) + real(total)
end function
