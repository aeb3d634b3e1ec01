! Solves, products and updates.
module warmsolve_sessions
  use warmsolve_binding
  use warmsolve_settings
  implicit none
  private

  integer, parameter, public :: warmsolve_not_converged = -1

  type, public :: warmsolve_session
    type(c_ptr) :: handle = c_null_ptr
  contains
    generic :: solve => solve_float64, solve_float32, solve_complex128, solve_complex64
    generic :: multiply => multiply_float64, multiply_float32, multiply_complex128, multiply_complex64
    generic :: update => update_float64, update_float32, update_complex128, update_complex64
    procedure :: drop, close => close_session
    procedure, private :: solve_float64, solve_float32, solve_complex128, solve_complex64
    procedure, private :: multiply_float64, multiply_float32, multiply_complex128, multiply_complex64
    procedure, private :: update_float64, update_float32, update_complex128, update_complex64
  end type

contains

  subroutine drop(session, stat, errmsg)
    class(warmsolve_session), intent(inout) :: session
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(c_drop(session%handle), stat, errmsg)
    session%handle = c_null_ptr
  end subroutine

  !> Leaves a named session in the daemon.
  subroutine close_session(session)
    class(warmsolve_session), intent(inout) :: session
    call c_close(session%handle)
    session%handle = c_null_ptr
  end subroutine

  subroutine solve_spans(session, scalar_type, b, x, guess, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    integer(c_int), intent(in) :: scalar_type
    type(span), intent(in) :: b, x, guess
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_report) :: given
    integer(c_int) :: status
    if (x%count /= b%count .or. all(guess%count /= [0_c_int64_t, b%count])) then
      call fail(warmsolve_invalid_input, "b, x and the guess must have the same size", stat, errmsg)
      return
    end if
    given%struct_size = c_sizeof(given)
    status = c_solve(session%handle, scalar_type, b%count, b%address, x%address, guess%address, &
                     handle_of(options), given)
    call check(status, stat, errmsg)
    if (status /= warmsolve_ok) return
    if (present(report)) then
      call read_report(given, report)
    else if (given%converged == 0) then
      call fail(warmsolve_not_converged, "not converged: " // from_c(given%message), stat, errmsg)
    end if
  end subroutine

  subroutine multiply_spans(session, scalar_type, x, y, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    integer(c_int), intent(in) :: scalar_type
    type(span), intent(in) :: x, y
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_report) :: given
    integer(c_int) :: status
    given%struct_size = c_sizeof(given)
    status = c_multiply(session%handle, scalar_type, x%count, x%address, y%count, y%address, handle_of(options), &
                        given)
    call check(status, stat, errmsg)
    if (status == warmsolve_ok .and. present(report)) call read_report(given, report)
  end subroutine

  integer(c_int) function update_spans(session, scalar_type, values, second, setup) result(status)
    class(warmsolve_session), intent(in) :: session
    integer(c_int), intent(in) :: scalar_type
    type(span), intent(in) :: values, second
    integer, intent(in), optional :: setup
    integer(c_int) :: chosen
    chosen = warmsolve_setup_auto
    if (present(setup)) chosen = setup
    status = c_update(session%handle, scalar_type, values%count, values%address, second%count, second%address, &
                      chosen)
  end function

  ! The rest is the same for each of the four types. Vectors have any rank, and are not copied if contiguous.

  subroutine solve_float64(session, b, x, guess, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    real(c_double), intent(in), contiguous, target :: b(..)
    real(c_double), intent(inout), contiguous, target :: x(..)
    real(c_double), intent(in), contiguous, target, optional :: guess(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call solve_spans(session, float64, span_of(b), span_of(x), span_of(guess), options, report, stat, errmsg)
  end subroutine

  subroutine solve_float32(session, b, x, guess, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    real(c_float), intent(in), contiguous, target :: b(..)
    real(c_float), intent(inout), contiguous, target :: x(..)
    real(c_float), intent(in), contiguous, target, optional :: guess(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call solve_spans(session, float32, span_of(b), span_of(x), span_of(guess), options, report, stat, errmsg)
  end subroutine

  subroutine solve_complex128(session, b, x, guess, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    complex(c_double), intent(in), contiguous, target :: b(..)
    complex(c_double), intent(inout), contiguous, target :: x(..)
    complex(c_double), intent(in), contiguous, target, optional :: guess(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call solve_spans(session, complex128, span_of(b), span_of(x), span_of(guess), options, report, stat, errmsg)
  end subroutine

  subroutine solve_complex64(session, b, x, guess, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    complex(c_float), intent(in), contiguous, target :: b(..)
    complex(c_float), intent(inout), contiguous, target :: x(..)
    complex(c_float), intent(in), contiguous, target, optional :: guess(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call solve_spans(session, complex64, span_of(b), span_of(x), span_of(guess), options, report, stat, errmsg)
  end subroutine

  subroutine multiply_float64(session, x, y, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    real(c_double), intent(in), contiguous, target :: x(..)
    real(c_double), intent(inout), contiguous, target :: y(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call multiply_spans(session, float64, span_of(x), span_of(y), options, report, stat, errmsg)
  end subroutine

  subroutine multiply_float32(session, x, y, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    real(c_float), intent(in), contiguous, target :: x(..)
    real(c_float), intent(inout), contiguous, target :: y(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call multiply_spans(session, float32, span_of(x), span_of(y), options, report, stat, errmsg)
  end subroutine

  subroutine multiply_complex128(session, x, y, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    complex(c_double), intent(in), contiguous, target :: x(..)
    complex(c_double), intent(inout), contiguous, target :: y(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call multiply_spans(session, complex128, span_of(x), span_of(y), options, report, stat, errmsg)
  end subroutine

  subroutine multiply_complex64(session, x, y, options, report, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    complex(c_float), intent(in), contiguous, target :: x(..)
    complex(c_float), intent(inout), contiguous, target :: y(..)
    type(warmsolve_options), intent(in), optional :: options
    type(warmsolve_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call multiply_spans(session, complex64, span_of(x), span_of(y), options, report, stat, errmsg)
  end subroutine

  subroutine update_float64(session, values, preconditioning, setup, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    real(c_double), intent(in), contiguous, target :: values(..)
    real(c_double), intent(in), contiguous, target, optional :: preconditioning(..)
    integer, intent(in), optional :: setup
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(update_spans(session, float64, span_of(values), span_of(preconditioning), setup), stat, errmsg)
  end subroutine

  subroutine update_float32(session, values, preconditioning, setup, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    real(c_float), intent(in), contiguous, target :: values(..)
    real(c_float), intent(in), contiguous, target, optional :: preconditioning(..)
    integer, intent(in), optional :: setup
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(update_spans(session, float32, span_of(values), span_of(preconditioning), setup), stat, errmsg)
  end subroutine

  subroutine update_complex128(session, values, preconditioning, setup, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    complex(c_double), intent(in), contiguous, target :: values(..)
    complex(c_double), intent(in), contiguous, target, optional :: preconditioning(..)
    integer, intent(in), optional :: setup
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(update_spans(session, complex128, span_of(values), span_of(preconditioning), setup), stat, errmsg)
  end subroutine

  subroutine update_complex64(session, values, preconditioning, setup, stat, errmsg)
    class(warmsolve_session), intent(in) :: session
    complex(c_float), intent(in), contiguous, target :: values(..)
    complex(c_float), intent(in), contiguous, target, optional :: preconditioning(..)
    integer, intent(in), optional :: setup
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call check(update_spans(session, complex64, span_of(values), span_of(preconditioning), setup), stat, errmsg)
  end subroutine

end module
