#include "client/io/matlab.hpp"

#include <fmt/format.h>
#include <matio.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>

#include "client/io/error.hpp"
#include "client/io/structure.hpp"
#include "client/io/text.hpp"

namespace warmsolve::io {
namespace {

using namespace std::string_view_literals;
using Variable = std::unique_ptr<matvar_t, void (*)(matvar_t*)>;

/// matio reports damage to its log, and may then return what it has.
thread_local std::string first_complaint;

void hear_complaint(int level, char* message) {
  if (level <= (MATIO_LOG_LEVEL_CRITICAL) && first_complaint.empty()) {
    std::string_view lines = message;
    first_complaint = take_line(lines);
  }
}

bool holds_numbers(const matvar_t& variable) {
  return variable.class_type >= MAT_C_SPARSE && variable.class_type <= MAT_C_UINT64;
}

/// Whether so many bytes can hold a dense array, or those in a structure. matio would allocate and fill
/// whatever a damaged one declares.
bool fits(matvar_t& variable, std::size_t bytes) {
  if (variable.class_type == MAT_C_SPARSE || variable.dims == nullptr) return true;
  const double places = std::accumulate(variable.dims, variable.dims + variable.rank, 1.0, std::multiplies());
  if (places > static_cast<double>(bytes)) return false;
  for (unsigned k = 0; k < Mat_VarGetNumberOfFields(&variable) && places > 0; ++k) {
    matvar_t* field = Mat_VarGetStructFieldByIndex(&variable, k, 0);
    if (field != nullptr && !fits(*field, bytes)) return false;
  }
  return true;
}

/// A variable that has been read. `place` names it in messages.
class Numbers {
 public:
  Numbers(const matvar_t& variable, std::string place) : variable_(variable), place_(std::move(place)) {}

  [[nodiscard]] Array array() const {
    if (!holds_numbers(variable_) || variable_.rank != 2) {
      throw Error(place_, "this is not an array of numbers with two dimensions");
    }
    if (std::max(variable_.dims[0], variable_.dims[1]) > kMaxIndex) {
      throw Error(place_, "this is past the limit of {} rows or columns", kMaxIndex);
    }
    const auto rows = static_cast<std::int64_t>(variable_.dims[0]);
    const auto columns = static_cast<std::int64_t>(variable_.dims[1]);
    if (variable_.class_type == MAT_C_SPARSE) return sparse(rows, columns);
    require(std::cmp_less_equal(rows * columns, variable_.nbytes / std::max(variable_.data_size, 1)));
    DenseBlock block{.rows = rows, .columns = columns, .single = variable_.class_type == MAT_C_SINGLE};
    fill(block, variable_.data, rows * columns);
    return block;
  }

 private:
  void require(bool whole) const {
    if (!whole) throw Error(place_, "the file is damaged: this array has fewer values than it declares");
  }

  [[nodiscard]] SparseMatrix sparse(std::int64_t rows, std::int64_t columns) const {
    const auto* stored = static_cast<const mat_sparse_t*>(variable_.data);
    require(stored != nullptr && stored->jc != nullptr && stored->njc == columns + 1);
    const std::int64_t entries = stored->jc[columns];
    require(entries == 0 || (entries <= std::min(stored->nir, stored->ndata) && stored->ir != nullptr));
    SparseMatrix matrix{Layout::csc, rows, columns, std::vector<Index>(stored->ir, stored->ir + entries),
                        std::vector<Index>(stored->jc, stored->jc + stored->njc)};
    check_offsets(matrix.column_indices, entries, place_, "jc");
    check_indices(matrix.row_indices, rows, place_, "ir");
    fill(matrix, stored->data, entries);
    return matrix;
  }

  template <class AnyArray>
  void fill(AnyArray& array, const void* data, std::size_t count) const {
    if (count == 0) return;
    require(data != nullptr);
    const auto* split = static_cast<const mat_complex_split_t*>(data);
    array.values = doubles(variable_.isComplex != 0 ? split->Re : data, count);
    if (variable_.isComplex != 0) array.imaginary = doubles(split->Im, count);
  }

  [[nodiscard]] std::vector<double> doubles(const void* data, std::size_t count) const {
    require(data != nullptr);
    const auto from = [&]<class T>(T /*zero*/) {
      return std::vector<double>(static_cast<const T*>(data), static_cast<const T*>(data) + count);
    };
    const matio_types type = variable_.data_type;
    if (type == MAT_T_DOUBLE) return from(double{});
    if (type == MAT_T_SINGLE) return from(float{});
    if (type == MAT_T_INT8) return from(std::int8_t{});
    if (type == MAT_T_INT16) return from(std::int16_t{});
    if (type == MAT_T_INT32) return from(std::int32_t{});
    if (type == MAT_T_INT64) return from(std::int64_t{});
    if (type == MAT_T_UINT8) return from(std::uint8_t{});
    if (type == MAT_T_UINT16) return from(std::uint16_t{});
    if (type == MAT_T_UINT32) return from(std::uint32_t{});
    if (type == MAT_T_UINT64) return from(std::uint64_t{});
    throw Error(place_, "the file is damaged: this array's values are not numbers");
  }

  const matvar_t& variable_;
  std::string place_;
};

class MatFile {
 public:
  MatFile(std::string path, std::size_t bytes) : name_(std::move(path)) {
    static std::once_flag listening;
    std::call_once(listening, Mat_LogInitFunc, "warmsolve", hear_complaint);
    first_complaint.clear();
    file_.reset(Mat_Open(name_.c_str(), MAT_ACC_RDONLY));
    check(file_ != nullptr);
    while (const Variable found{Mat_VarReadNextInfo(file_.get()), Mat_VarFree}) {
      if (found->name == nullptr) continue;
      if (!fits(*found, bytes)) {
        throw Error(name_, "the file is damaged: {} declares more values than it holds",
                    excerpt(found->name));
      }
      names_.emplace_back(found->name);
      const bool scalar = found->rank == 2 && found->dims[0] == 1 && found->dims[1] == 1;
      if (holds_numbers(*found) && !scalar) arrays_.emplace_back(found->name);
    }
    check(true);
  }

  Contents contents() {
    if (has("Problem")) {
      const Variable problem = read("Problem");
      return system([&](const char* field) -> std::optional<Array> {
        const matvar_t* found = Mat_VarGetStructFieldByName(problem.get(), field, 0);
        if (found == nullptr) return std::nullopt;
        return Numbers(*found, fmt::format("{}(Problem.{})", name_, field)).array();
      });
    }
    if (has("A")) {
      return system([&](const char* key) { return has(key) ? std::optional(array(key)) : std::nullopt; });
    }
    if (names_.size() == 1) return {array(names_[0])};
    if (arrays_.size() == 1) return {array(arrays_[0])};
    throw Error(name_,
                "the variables are {}; save one array alone, or name the matrix A and the right-hand side b",
                excerpt(fmt::format("{}", fmt::join(names_, ", "))));
  }

 private:
  [[nodiscard]] Contents system(const std::function<std::optional<Array>(const char*)>& find) const {
    std::optional<Array> matrix = find("A");
    if (!matrix) throw Error(name_, "Problem is not a structure with the field A");
    Contents contents{std::move(*matrix)};
    if (auto rhs = find("b")) contents.rhs = to_dense(std::move(*rhs), name_);
    if (auto guess = find("guess")) contents.guess = to_dense(std::move(*guess), name_);
    return contents;
  }

  [[nodiscard]] bool has(std::string_view key) const { return std::ranges::count(names_, key) > 0; }

  Variable read(const std::string& key) {
    Variable variable(Mat_VarRead(file_.get(), key.c_str()), Mat_VarFree);
    check(variable != nullptr);
    return variable;
  }

  Array array(const std::string& key) {
    return Numbers(*read(key), fmt::format("{}({})", name_, key)).array();
  }

  void check(bool succeeded) const {
    if (succeeded && first_complaint.empty()) return;
    throw Error(name_, "the file is damaged or cut short ({})",
                first_complaint.empty() ? "matio cannot read it" : first_complaint);
  }

  std::string name_;
  std::unique_ptr<mat_t, int (*)(mat_t*)> file_{nullptr, Mat_Close};
  std::vector<std::string> names_;
  std::vector<std::string> arrays_;  ///< Those variables that hold more than one number.
};

}  // namespace

bool is_matlab(std::string_view header) {
  // It ends in the version and "MI", as 16-bit integers of the writer's byte order.
  return header.size() == kMatlabHeaderBytes &&
         (header.ends_with("\0\1IM"sv) || header.ends_with("\0\2IM"sv) || header.ends_with("\1\0MI"sv));
}

Contents read_matlab(Source& source) {
  // matio opens the file again, and seeks in it.
  const std::string path = source.name();
  std::string header(kMatlabHeaderBytes, '\0');
  if (std::filesystem::is_regular_file(path)) std::ifstream(path).read(header.data(), std::ssize(header));
  if (!is_matlab(header))
    throw Error(path, "a MAT file cannot be piped or compressed once more; name the file itself");
  return MatFile(path, check_matlab_variables(source)).contents();
}

}  // namespace warmsolve::io
