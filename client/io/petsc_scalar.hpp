#pragma once

#include <array>
#include <cstddef>

namespace warmsolve::io {

/// The numbers of the PETSc that wrote a binary file, which the file does not record. `unstated` is float64,
/// but refuses values that look like complex64, which has the same width.
enum class PetscScalar { float64, float32, complex128, complex64, unstated };

constexpr const char* choice_name(PetscScalar scalar) {
  constexpr std::array kNames{"float64", "float32", "complex128", "complex64", "float64"};
  return kNames.at(static_cast<std::size_t>(scalar));
}

}  // namespace warmsolve::io
