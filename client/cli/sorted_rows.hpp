#pragma once

#include "client/io/arrays.hpp"

namespace warmsolve::cli {

enum class StoredZeros { keep, drop };

/// The same matrix as CSR, with each row's columns rising and repeated entries summed. Every file of one
/// pattern gives the same indices, which is what lets one update a session that another made.
io::SparseMatrix with_sorted_rows(io::SparseMatrix matrix, StoredZeros zeros = StoredZeros::keep);

}  // namespace warmsolve::cli
