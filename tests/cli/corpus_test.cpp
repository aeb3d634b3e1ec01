// Public matrices, solved with no options and checked by independent arithmetic.

#include <random>

#include "tests/cli/fixture.hpp"
#include "tests/cli/reference.hpp"

namespace warmsolve::testing {
namespace {

struct Entry {
  std::string name;
  double lu_residual;  ///< What a sparse LU leaves of the system's own right-hand side.
};

std::vector<Entry> read_manifest() {
  std::ifstream manifest(outside_data() / "corpus" / "MANIFEST.tsv");
  std::vector<Entry> entries;
  std::string line;
  for (std::getline(manifest, line); std::getline(manifest, line);) {
    std::istringstream cells(line);
    Words words;
    for (std::string word; std::getline(cells, word, '\t');) words.push_back(word);
    entries.push_back({words.at(0), std::stod(words.at(9))});
  }
  return entries;
}

/// A times a seeded random x.
io::DenseBlock reachable_rhs(const io::SparseMatrix& a) {
  std::mt19937 engine(a.rows);
  std::vector<double> x(a.rows);
  for (double& value : x) value = static_cast<double>(engine()) * 0x1p-31 - 1;
  io::DenseBlock b{a.rows, 1, std::vector<double>(a.rows),
                   std::vector<double>(a.imaginary.empty() ? 0 : a.rows)};
  a.for_each_place([&](io::Index row, io::Index column, std::size_t k) {
    b.values[row] += a.values[k] * x[column];
    if (!a.imaginary.empty()) b.imaginary[row] += a.imaginary[k] * x[column];
  });
  return b;
}

class Corpus : public DeviceTest, public CommandLine {
 protected:
  void expect_solved(const io::SparseMatrix& a, const Words& command) const {
    const Json reply = json(command);
    const double residual =
        worst_relative_residual(a, io::read_block(command.at(2)), io::read_block(path("x.npy")));
    EXPECT_LT(residual, 1.01e-8) << reply;
    EXPECT_NE(reply.at("choice"), "");
  }

  void solve_all(const Words& environment, const Words& options) {
    SKIP_WITHOUT_OUTSIDE_DATA("corpus");
    const Daemon daemon(GetParam(), {}, environment);
    use_server(daemon.address());
    const std::vector<Entry> entries = read_manifest();
    ASSERT_FALSE(entries.empty());
    for (const Entry& entry : entries) {
      SCOPED_TRACE(entry.name);
      const std::string stem = outside_data() / "corpus" / entry.name;
      const io::SparseMatrix a = io::read_system(stem + ".mtx.xz").matrix;
      io::write_matrix(path("a.npz"), a);
      const io::DenseBlock b = reachable_rhs(a);
      std::visit([&](const auto& values) { io::write_block(path("b.npy"), values, 1); },
                 io::to_typed(b.values, b.imaginary, false));

      Words command{"solve", path("a.npz"), path("b.npy"), "-o", path("x.npy")};
      command.insert(command.end(), options.begin(), options.end());
      expect_solved(a, command);
      EXPECT_EQ(json(command).at("warm"), true);

      command[2] = stem + "_b.mtx.xz";
      if (!std::filesystem::exists(command[2]) || entry.lu_residual >= 1e-8) continue;
      json({"drop", json({"sessions"}).at("sessions").back().at("id")});
      expect_solved(a, command);
    }
  }
};

TEST_P(Corpus, SolvesWithNoOptions) {
  solve_all({}, {});
}

TEST_P(Corpus, SolvesWhenManySolvesAreExpected) {
  solve_all({}, {"--expected-solves", "1000"});
}

TEST_P(Corpus, SolvesWithoutCudss) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU never uses cuDSS";
  solve_all({"WARMSOLVE_CUDSS=off"}, {});
}

INSTANTIATE_TEST_SUITE_P(Devices, Corpus, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
