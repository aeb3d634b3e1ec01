#include <algorithm>
#include <filesystem>
#include <vector>

#include "client/cli/activity.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/problems/problems.hpp"
#include "client/io/write.hpp"

namespace warmsolve::cli {
namespace {

void check_size(const Arguments& arguments, std::int64_t smallest, std::int64_t largest) {
  if (arguments.size >= smallest && arguments.size <= largest) return;
  throw io::Error(arguments.problem, "N must be from {} to {}, not {}", smallest, largest, arguments.size);
}

template <class Real>
Generated generate_dense(std::int64_t n, const std::string& path) {
  io::check_block_path(path);
  Activity writing("writing " + path);
  std::vector<Real> values(n * n);
  problems::fill_dense<Real>({n, n}, values);
  io::write_block(path, values, n, writing.progress());
  return {n, n * n, {path}};
}

}  // namespace

Outcome generate(const Arguments& arguments) {
  const std::string path = arguments.output.value_or("");
  const bool single = arguments.precision == Precision::single;
  if (arguments.problem == problems::kDense) {
    check_size(arguments, 1, problems::kLargestDense);
    return single ? generate_dense<float>(arguments.size, path)
                  : generate_dense<double>(arguments.size, path);
  }
  const problems::Kind& kind = *std::ranges::find(problems::kKinds, arguments.problem, &problems::Kind::name);
  check_size(arguments, kind.smallest, kind.largest);
  io::check_matrix_path(path);
  problems::Problem problem = [&] {
    const Activity generating("generating " + arguments.problem);
    return kind.make(arguments.size);
  }();
  problem.matrix.single = single;

  Activity writing("writing " + path);
  io::write_matrix(path, problem.matrix, writing.progress());
  Generated generated{problem.matrix.rows, std::ssize(problem.matrix.values), {path}};
  const auto write_beside = [&](const std::optional<io::DenseBlock>& block, const char* suffix) {
    if (!block) return;
    generated.files.push_back(std::filesystem::path(path).replace_extension().native() + suffix);
    io::write_block(generated.files.back(), block->values, block->columns);
  };
  write_beside(problem.rhs, "_b.npy");
  write_beside(problem.coordinates, "_coords.npy");
  return generated;
}

}  // namespace warmsolve::cli
