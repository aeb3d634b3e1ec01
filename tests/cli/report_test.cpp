#include "client/cli/characterize/report.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "client/cli/characterize/document.hpp"

namespace warmsolve::cli::characterize {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Figure about(double median) {
  return {median, 0.95 * median, 1.1 * median, 7};
}

/// Invented figures, in the shape of a GPU's.
Results made_up() {
  Results results{
      .version = "1.0",
      .date = "2000-01-01",
      .host = "here",
      .seconds = 40,
      .machine = {"cuda:0", "Test GPU", "unix:/socket", "shared-memory", std::int64_t{64} << 30, 4000},
      .comparison = Machine{"cpu", "Test CPU", "", "shared-memory"},
      .bandwidths = {about(3600), about(50), about(48), about(10), about(6), about(15)},
      .latencies = {about(10), about(60), about(130)},
      .dense = {24'000}};
  for (double slower = 1; const std::int64_t block : {24'000, 12'000, 7'000, 6'000, 4'800, 4'000}) {
    results.dense.blocks.push_back({block, about(0.75 * slower), about(48), about(150 * slower)});
    slower += 0.1;
  }
  for (const std::int64_t rows : {64, 256, 1024, 4096, 16'384, 65'536, 262'144, 1'048'576}) {
    const double size = static_cast<double>(rows) / 1024;
    results.solves.gpu.push_back(
        {rows, 10, about(4.25 + size / 32), about(0.25 + size / 512), about(0.03125 + size / 4096)});
    if (rows < 1'000'000)
      results.solves.cpu.push_back({rows, 10, about(4 * size), about(size / 2), about(size / 100)});
  }
  return results;
}

TEST(Report, FiguresAreMediansWithTheirRange) {
  const Figure figure = summarise({4, 1, 9, 2});
  EXPECT_EQ(std::tuple(figure.median, figure.least, figure.greatest, figure.repeats), std::tuple(2, 1, 9, 4));
  for (const auto& [value, text] :
       {std::pair{0.012345, "0.0123"}, {9.9999, "10.0"}, {99.97, "100"}, {7890.2, "7,890"}, {0, "0"}})
    EXPECT_EQ(significant(value), text);
}

TEST(Report, TheGpuWinsFromTheSizeAfterItsLastLoss) {
  Solves solves = made_up().solves;
  EXPECT_EQ(gpu_wins_from(solves), 1024);
  solves.gpu[3].warm = solves.cpu[3].warm;
  EXPECT_EQ(gpu_wins_from(solves), 16'384);
  solves.cpu.resize(4);
  EXPECT_EQ(gpu_wins_from(solves), std::nullopt);
}

TEST(Report, AnUploadIsRepaidByWholeSolves) {
  const auto repaid = [](double cpu, double gpu, double cold) {
    return solves_to_repay({.warm = about(cpu)}, {.cold = about(cold), .warm = about(gpu)});
  };
  EXPECT_EQ(repaid(3, 1, 11), 5);
  EXPECT_EQ(repaid(3, 1, 12), 6);
  EXPECT_EQ(repaid(3, 1, 0.9), 1);
  EXPECT_EQ(repaid(1, 1, 5), std::nullopt);
}

TEST(Report, EveryFormTellsAGpusFindings) {
  const Results results = made_up();
  for (const std::string& form : {as_text(results), as_html(results), as_json(results).dump()}) {
    EXPECT_THAT(form, AllOf(HasSubstr("multiplies 200 times as fast"), HasSubstr("Blocks of 24,000 suit"),
                            HasSubstr("The GPU wins from 1,024 rows"),
                            HasSubstr("At 262,144 rows, an upload is repaid by 1 solve"),
                            HasSubstr("90% of its rated"), HasSubstr("Test CPU")));
  }
  EXPECT_THAT(as_html(results), AllOf(HasSubstr("PCIe to the GPU, pinned"), HasSubstr("<td>never</td>"),
                                      HasSubstr("<td>-</td>"), Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
  const auto solves = as_json(results).at("solves");
  EXPECT_EQ(solves.at("gpu_wins_from_rows"), 1024);
  EXPECT_EQ(solves.at("gpu")[2].at("solves_to_repay"), 17);  // 4.029 ms, at 0.248 ms a solve.
  EXPECT_TRUE(solves.at("gpu").back().at("solves_to_repay").is_null());
}

TEST(Report, ClaimsNothingThatWasNotMeasured) {
  Results results = made_up();
  for (BlockTimes& row : results.dense.blocks)
    row.resident = about(1 + 1e-6 * static_cast<double>(row.block));
  results.solves.cpu.resize(2);
  results.machine.path = "stream";
  EXPECT_THAT(as_html(results),
              AllOf(HasSubstr("no clear difference"), HasSubstr("does not win"), HasSubstr("another host")));
  results.solves.cpu.clear();
  EXPECT_THAT(as_html(results),
              AllOf(Not(HasSubstr("win")), Not(HasSubstr("epaid")), Not(HasSubstr("CPU warm"))));
  results.solves.gpu.clear();
  EXPECT_THAT(as_html(results), Not(HasSubstr("Solve time")));
}

TEST(Report, OutsideTextStaysText) {
  const std::string text = "<script src='x'>\"&\033[2J";
  Results results = made_up();
  results.notes = {text};
  Machine& machine = results.machine;
  results.version = results.date = results.host = machine.device = machine.model = machine.address =
      machine.path = text;
  results.comparison = machine;
  const std::string html = as_html(results);
  EXPECT_THAT(html, HasSubstr("<li>&#60;script src=&#39;x&#39;&#62;&#34;&#38;\\x1b[2J</li>"));
  for (const char* active : {"<script", "'x'", "\"&\\", "\033", "href", "url(", "//"})
    EXPECT_THAT(html, Not(HasSubstr(active)));
  EXPECT_THAT(as_text(results), Not(HasSubstr("\033")));
  EXPECT_EQ(as_json(results).at("machine").at("model"), text);
}

}  // namespace
}  // namespace warmsolve::cli::characterize
