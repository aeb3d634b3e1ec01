! A matrix on its way to the daemon. It holds copies of its arrays, so they may be sections or expressions.
module warmsolve_matrices
  use warmsolve_binding
  implicit none
  private
  public :: warmsolve_matrix, warmsolve_csr, warmsolve_csc, warmsolve_coo, warmsolve_dense, view_matrix

  type :: copy
    integer(c_int) :: element = unknown  ! A scalar type, or an index type.
    integer(c_int64_t) :: length = 0, vectors = 0
    integer(c_int8_t), allocatable :: bytes(:)
  end type

  type :: warmsolve_matrix
    private
    integer(c_int) :: layout = csr, base = 1
    integer(c_int64_t) :: rows = 0, columns = 0
    type(copy) :: row_indices, column_indices, values, coordinates, near_nullspace, nullspace
  contains
    procedure :: set_coordinates, set_near_nullspace, set_nullspace
  end type

contains

  !> Indices are 32- or 64-bit integers that count from `base`, which is 1 unless it is given. Values are real or
  !> complex, in single or double precision.
  type(warmsolve_matrix) function warmsolve_csr(offsets, columns, values, base) result(matrix)
    class(*), intent(in) :: offsets(:), columns(:), values(:)
    integer, intent(in), optional :: base
    call fill(matrix, csr, size(offsets, kind=c_int64_t) - 1, offsets, columns, values, base)
  end function

  type(warmsolve_matrix) function warmsolve_csc(offsets, rows, values, base) result(matrix)
    class(*), intent(in) :: offsets(:), rows(:), values(:)
    integer, intent(in), optional :: base
    call fill(matrix, csc, size(offsets, kind=c_int64_t) - 1, rows, offsets, values, base)
  end function

  !> An n x n matrix. Repeated entries are summed.
  type(warmsolve_matrix) function warmsolve_coo(n, rows, columns, values, base) result(matrix)
    integer, intent(in) :: n
    class(*), intent(in) :: rows(:), columns(:), values(:)
    integer, intent(in), optional :: base
    call fill(matrix, coo, int(n, c_int64_t), rows, columns, values, base)
  end function

  type(warmsolve_matrix) function warmsolve_dense(values) result(matrix)
    class(*), intent(in) :: values(:, :)
    matrix%layout = dense
    matrix%rows = size(values, 1, c_int64_t)
    matrix%columns = size(values, 2, c_int64_t)
    call copy_vectors(values, matrix%values)
  end function

  !> A row for each mesh node, and a column for each axis.
  subroutine set_coordinates(matrix, coordinates)
    class(warmsolve_matrix), intent(inout) :: matrix
    real(c_double), intent(in) :: coordinates(:, :)
    call copy_vectors(coordinates, matrix%coordinates)
  end subroutine

  !> A vector in each column, of the values' type.
  subroutine set_near_nullspace(matrix, vectors)
    class(warmsolve_matrix), intent(inout) :: matrix
    class(*), intent(in) :: vectors(:, :)
    call copy_vectors(vectors, matrix%near_nullspace)
  end subroutine

  subroutine set_nullspace(matrix, vectors)
    class(warmsolve_matrix), intent(inout) :: matrix
    class(*), intent(in) :: vectors(:, :)
    call copy_vectors(vectors, matrix%nullspace)
  end subroutine

  !> The matrix as C takes it. `fault` is blank unless its arrays do not fit together.
  subroutine view_matrix(matrix, view, fault)
    type(warmsolve_matrix), intent(in), target :: matrix
    type(c_matrix), intent(out) :: view
    character(*), intent(out) :: fault
    associate (rows => matrix%row_indices, columns => matrix%column_indices, values => matrix%values, &
               sparse => matrix%layout /= dense)
      fault = ""
      if (values%element == unknown) then
        fault = "the values must be real or complex, in single or double precision"
      else if (sparse .and. (rows%element == unknown .or. rows%element /= columns%element)) then
        fault = "both arrays of indices must be 32-bit integers, or both 64-bit"
      else if (sparse .and. ((matrix%layout /= csr .and. rows%length /= values%length) .or. &
                             (matrix%layout /= csc .and. columns%length /= values%length))) then
        fault = "there must be as many indices as values"
      else if (.not. (fits(matrix%nullspace) .and. fits(matrix%near_nullspace))) then
        fault = "null vectors must have the values' type, and as many rows as the matrix"
      end if
    end associate
    view = c_matrix(c_sizeof(view), matrix%layout, matrix%values%element, matrix%row_indices%element, &
                    matrix%base, matrix%rows, matrix%columns, matrix%values%length * matrix%values%vectors, &
                    address(matrix%row_indices), address(matrix%column_indices), address(matrix%values), &
                    address(matrix%coordinates), matrix%coordinates%length, matrix%coordinates%vectors, &
                    address(matrix%near_nullspace), matrix%near_nullspace%vectors, &
                    address(matrix%nullspace), matrix%nullspace%vectors)
  contains
    pure logical function fits(given)
      type(copy), intent(in) :: given
      fits = given%vectors == 0 .or. (given%element == matrix%values%element .and. given%length == matrix%rows)
    end function
  end subroutine

  type(c_ptr) function address(array)
    type(copy), intent(in), target :: array
    address = c_null_ptr
    if (allocated(array%bytes) .and. array%length * array%vectors > 0) address = c_loc(array%bytes)
  end function

  subroutine fill(matrix, layout, order, row_indices, column_indices, values, base)
    type(warmsolve_matrix), intent(out) :: matrix
    integer(c_int), intent(in) :: layout
    integer(c_int64_t), intent(in) :: order
    class(*), intent(in) :: row_indices(:), column_indices(:), values(:)
    integer, intent(in), optional :: base
    matrix%layout = layout
    matrix%rows = order
    matrix%columns = order
    if (present(base)) matrix%base = base
    call copy_indices(row_indices, matrix%row_indices)
    call copy_indices(column_indices, matrix%column_indices)
    call copy_values(values, matrix%values)
  end subroutine

  subroutine copy_indices(array, kept)
    class(*), intent(in) :: array(:)
    type(copy), intent(out) :: kept
    select type (array)
    type is (integer(c_int32_t))
      call keep(array, index32, storage_size(array), shape(array, c_int64_t), kept)
    type is (integer(c_int64_t))
      call keep(array, index64, storage_size(array), shape(array, c_int64_t), kept)
    end select
  end subroutine

  subroutine copy_values(array, kept)
    class(*), intent(in) :: array(:)
    type(copy), intent(out) :: kept
    select type (array)
    type is (real(c_double))
      call keep(array, float64, storage_size(array), shape(array, c_int64_t), kept)
    type is (real(c_float))
      call keep(array, float32, storage_size(array), shape(array, c_int64_t), kept)
    type is (complex(c_double))
      call keep(array, complex128, storage_size(array), shape(array, c_int64_t), kept)
    type is (complex(c_float))
      call keep(array, complex64, storage_size(array), shape(array, c_int64_t), kept)
    end select
  end subroutine

  subroutine copy_vectors(array, kept)
    class(*), intent(in) :: array(:, :)
    type(copy), intent(out) :: kept
    kept%vectors = size(array, 2)
    select type (array)
    type is (real(c_double))
      call keep(array, float64, storage_size(array), shape(array, c_int64_t), kept)
    type is (real(c_float))
      call keep(array, float32, storage_size(array), shape(array, c_int64_t), kept)
    type is (complex(c_double))
      call keep(array, complex128, storage_size(array), shape(array, c_int64_t), kept)
    type is (complex(c_float))
      call keep(array, complex64, storage_size(array), shape(array, c_int64_t), kept)
    end select
  end subroutine

  subroutine keep(array, element, bits, extents, kept)
    type(*), intent(in), target :: array(*)
    integer(c_int), intent(in) :: element
    integer, intent(in) :: bits
    integer(c_int64_t), intent(in) :: extents(:)
    type(copy), intent(out) :: kept
    integer(c_int8_t), pointer :: bytes(:)
    kept%element = element
    kept%length = extents(1)
    kept%vectors = product(extents(2:))
    if (product(extents) == 0) return
    call c_f_pointer(c_loc(array), bytes, [product(extents) * (bits / 8)])
    allocate (kept%bytes, source=bytes)
  end subroutine

end module
