#include <algorithm>
#include <filesystem>

#include "client/cli/activity.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/problems/problems.hpp"
#include "client/io/write.hpp"

namespace warmsolve::cli {

Outcome generate(const Arguments& arguments) {
  const problems::Kind& kind = *std::ranges::find(problems::kKinds, arguments.problem, &problems::Kind::name);
  if (arguments.size < kind.smallest || arguments.size > kind.largest) {
    throw io::Error(kind.name, "N must be from {} to {}, not {}", kind.smallest, kind.largest,
                    arguments.size);
  }
  const std::string path = arguments.output.value_or("");
  io::check_matrix_path(path);
  const problems::Problem problem = [&] {
    const Activity generating("generating " + arguments.problem);
    return kind.make(arguments.size);
  }();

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
