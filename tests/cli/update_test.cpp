// New values from files, however they store their pattern.
#include "client/client.hpp"
#include "tests/cli/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

// The session @a starts as T(3). The new matrix has the rows (4, -1, 0), (-1, 5, -2) and (0, -2, 6).
constexpr const char* kGeneral = "coordinate real general\n3 3 ";
constexpr const char* kShuffled = "3 3 6\n1 2 -1\n2 2 5\n3 2 -2\n1 1 4\n2 3 -2\n2 1 -1\n";

class Update : public ServedCommandLine {
 protected:
  std::string general(int entries, const std::string& lines, std::string_view name = "new.mtx") const {
    return market(name, kGeneral + std::to_string(entries) + "\n" + lines);
  }

  void upload(Words options = {}) const {
    options.insert(options.begin(), {"upload", chain(3), "--name", "a", "--replace"});
    json(options);
  }

  /// b is the matrix that the session should hold, times (1, 2, 3).
  void expect_product(const std::vector<double>& b) const {
    json({"solve", "@a", vectors("b.npy", b), "-o", path("x.npy")});
    EXPECT_THAT(io::read_block(path("x.npy")).values, Pointwise(DoubleNear(1e-4), {1, 2, 3}));
  }
  void expect_old_matrix() const { expect_product({0, 0, 4}); }
  void expect_new_matrix() const { expect_product({2, 3, 14}); }
};

TEST_P(Update, TakesThePatternHoweverItIsStored) {
  io::write_matrix(path("csc.npz"), {.layout = io::Layout::csc,
                                     .rows = 3,
                                     .columns = 3,
                                     .row_indices = {1, 0, 0, 2, 1, 1, 2},
                                     .column_indices = {0, 2, 5, 7},
                                     .values = {-1, 4, -1, -2, 5, -2, 6}});
  for (const std::string& file : {
           general(7, kShuffled, "shuffled.mtx"),
           general(9, std::string("2 2 -3\n") + kShuffled + "2 2 3\n", "repeated.mtx"),
           general(8, std::string("1 3 0\n") + kShuffled, "zero.mtx"),
           market("half.mtx", "coordinate integer symmetric\n3 3 5\n1 1 4\n2 1 -1\n2 2 5\n3 2 -2\n3 3 6\n"),
           vectors("dense.npy", {4, -1, 0, -1, 5, -2, 0, -2, 6}, 3),
           path("csc.npz"),
       }) {
    SCOPED_TRACE(file);
    upload();
    json({"update", "@a", file});
    expect_new_matrix();

    if (file.ends_with("zero.mtx")) continue;  // An upload's stored zeros are part of its pattern.
    json({"upload", file, "--name", "a", "--replace"});
    json({"update", "@a", chain(3)});
    expect_old_matrix();
  }
}

TEST_P(Update, ColumnsAreNotTakenForRows) {
  upload();
  io::write_matrix(path("csc.npz"), {.layout = io::Layout::csc,
                                     .rows = 3,
                                     .columns = 3,
                                     .row_indices = {0, 1, 0, 1, 2, 1, 2},
                                     .column_indices = {0, 2, 5, 7},
                                     .values = {4, 1, -1, 5, 2, -2, 6}});
  json({"update", "@a", path("csc.npz")});
  expect_product({2, 5, 22});
}

TEST_P(Update, AStoredZeroKeepsAPlaceForLaterValues) {
  json({"upload", general(8, std::string(kShuffled) + "1 3 0\n"), "--name", "a"});
  json({"update", "@a", general(8, std::string("1 3 1\n") + kShuffled)});
  expect_product({5, 3, 14});
  json({"update", "@a", general(8, std::string("1 3 0\n") + kShuffled)});
  expect_new_matrix();
}

TEST_P(Update, AnotherPatternIsRefusedAndChangesNothing) {
  upload();
  const std::string diagonal = "1 1 4\n2 2 5\n3 3 6\n";
  expect_refusal({"update", "@a", chain(4)}, "chain.mtx: this matrix has 4 rows, but @a has 3");
  expect_refusal(
      {"update", "@a", general(3, diagonal)},
      "new.mtx: the pattern differs: this matrix has 3 entries, but @a has 7 (one that has become zero");
  expect_refusal({"update", "@a", general(8, std::string(kShuffled) + "3 1 1\n")},
                 "has 8 entries, but @a has 7;");
  expect_refusal({"update", "@a", general(7, diagonal + "1 2 1\n2 1 1\n1 3 1\n3 1 1\n")},
                 "both have 7 entries, but not in the same places");
  expect_refusal({"update", "@a", market("complex.mtx", "coordinate complex general\n3 3 1\n1 1 1 1\n")},
                 "complex.mtx: this matrix is complex, but @a is real");
  expect_old_matrix();
  EXPECT_EQ(json({"info", "@a"})["updates"], 0);
}

TEST_P(Update, BadUsageIsRefused) {
  upload();
  expect_refusal({"update", chain(3), "@a"}, "expected a named session");
  expect_refusal({"update", "@a"}, "give a FILE of new values");
  expect_refusal({"update", "@b", chain(3)}, "@b");
  expect_refusal({"update", "@a", path("absent.mtx")}, "absent.mtx");
  expect_refusal({"update", "@a", chain(3), "--setup", "again"},
                 "--setup: expected auto, keep, refresh or rebuild");
  expect_refusal({"update", "@a", "--pc-matrix", chain(3)}, "--pc-matrix: @a was uploaded without one");
}

TEST_P(Update, SaysWhatBecameOfTheSetUp) {
  upload({"--pc", "ilu"});
  expect_old_matrix();
  for (const auto& [setup, done] :
       {std::pair{"keep", "kept"}, {"refresh", "refreshed"}, {"rebuild", "rebuilt"}}) {
    const Json report = json({"update", "@a", general(7, kShuffled), "--setup", setup, "--path", "stream"});
    EXPECT_EQ(report["setup"], done);
    EXPECT_EQ(report["path"], "stream");
    expect_new_matrix();
  }
  EXPECT_THAT(run({"update", "@a", chain(3), "--setup", "keep"}).output,
              ContainsRegex("Updated @a\n +set-up +kept"));
  EXPECT_EQ(json({"info", "@a"})["updates"], 4);
  EXPECT_THAT(run({"info", "@a"}).output, ContainsRegex("updates +4"));
}

TEST_P(Update, ValuesTakeTheSessionsType) {
  upload({"--precision", "single"});
  json({"update", "@a", general(7, kShuffled)});
  expect_new_matrix();
  expect_refusal({"update", "@a", general(8, std::string(kShuffled) + "2 3 1e60\n")}, "new.mtx");
  expect_new_matrix();

  const std::string header = "coordinate complex symmetric\n3 3 5\n";
  json({"upload", market("c.mtx", header + "1 1 2 1\n2 1 1 0\n2 2 3 1\n3 2 1 0\n3 3 4 1\n"), "--name", "a",
        "--replace"});
  json({"update", "@a", chain(3)});
  expect_old_matrix();
}

TEST_P(Update, TheSecondMatrixHasAPatternOfItsOwn) {
  const std::string identity = general(3, "1 1 1\n2 2 1\n3 3 1\n", "identity.mtx");
  const std::string diagonal = general(3, "3 3 9\n1 1 2\n2 2 5\n", "diagonal.mtx");
  const auto iterations = [&] { return json({"solve", "@a"})["iterations"]; };
  upload({"--pc-matrix", general(7, kShuffled), "--pc", "icc", "--method", "cg"});
  EXPECT_EQ(iterations(), 3);
  json({"update", "@a", "--pc-matrix", chain(3), "--setup", "refresh"});
  EXPECT_EQ(iterations(), 1);

  upload({"--pc-matrix", diagonal});
  EXPECT_THAT(run({"info", "@a"}).output, ContainsRegex("pc-matrix +3 entries"));
  expect_refusal({"update", "@a", identity}, "has 3 entries, but @a has 7");
  expect_refusal({"update", "@a", "--pc-matrix", chain(3)}, "has 7 entries, but the --pc-matrix of @a has 3");
  expect_refusal(
      {"update", "@a", general(7, kShuffled), "--pc-matrix", general(3, "1 1 1\n2 3 1\n3 2 1\n", "swap.mtx")},
      "swap.mtx: the pattern differs");
  expect_old_matrix();
  json({"update", "@a", general(7, kShuffled), "--pc-matrix", identity});
  expect_new_matrix();
}

TEST_P(Update, ASessionThatAProgramUploadedTakesFilesToo) {
  const Client client({.address = server()});
  const std::vector<std::int64_t> offsets{0, 2, 5, 7};
  const std::vector<std::int64_t> sorted{0, 1, 0, 1, 2, 1, 2};
  const std::vector<double> values{2, -1, -1, 2, -1, -1, 2};
  client.upload(view_matrix(v1::LAYOUT_CSR, 3, 3, offsets, sorted, values), {.name = "a"});
  json({"update", "@a", general(7, kShuffled)});
  expect_new_matrix();

  const io::SparseMatrix shuffled = io::read_system(general(7, kShuffled)).matrix;
  client.upload(view_matrix(v1::LAYOUT_COO, 3, 3, shuffled.row_indices, shuffled.column_indices, values),
                {.name = "a", .replace = true});
  expect_refusal({"update", "@a", chain(3)}, "@a was uploaded by a program, as coo with 7 entries");
  json({"update", "@a", general(7, kShuffled)});
  expect_new_matrix();
}

TEST_P(Update, AVastHollowMatrixIsLeftToTheDaemonToRefuse) {
  const std::string file = market("vast.mtx", "coordinate real general\n2000000000 2000000000 1\n1 1 1\n");
  const Daemon small(GetParam(), {"--memory-limit", "64MiB"});
  Process limited = start({"upload", file, "--name", "a", "--server", small.address()},
                          {"/usr/bin/prlimit", "--data=2000000000"});
  EXPECT_NE(limited.wait(), 0);
  EXPECT_THAT(limited.errors(), HasSubstr("vast.mtx: "));
}

INSTANTIATE_TEST_SUITE_P(Devices, Update, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
