#pragma once

#include <string>

#include "client/io/arrays.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Reads a zip of scipy.sparse.save_npz from its current member on, and checks its structure.
/// csr, csc and coo keep their layout; bsr and dia become coo. `name` is the file's.
SparseMatrix read_npz(Source& source, const std::string& name);

}  // namespace warmsolve::io
