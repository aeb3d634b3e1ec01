#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>

#include "proto/options.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

namespace warmsolve {
namespace {

constexpr const char* kOptionsPage =
#include "options_page.inc"
    ;

TEST(Manual, TheOptionTableFollowsTheDeclaration) {
  std::string table = "| Option | Values | Default | Meaning |\n|---|---|---|---|\n";
  for (const OptionSpec& spec : option_specs()) {
    std::string values = spec.kind == OptionKind::flag ? "a flag" : spec.accepts;
    if (spec.kind == OptionKind::choice) values = fmt::format("`{}`", fmt::join(spec.choices, "`, `"));
    table += fmt::format("| `--{}` | {} | {} | {} |\n", spec.name, values, spec.default_text, spec.help);
  }
  EXPECT_NE(std::string_view(kOptionsPage).find(table + "\n"), std::string::npos)
      << "docs/options.md should hold this table:\n"
      << table;
}

TEST(Manual, EveryStopReasonIsExplained) {
  for (int reason = v1::STOP_REASON_RTOL; reason <= v1::StopReason_MAX; ++reason) {
    EXPECT_THAT(kOptionsPage,
                ::testing::HasSubstr("\n| `" + choice_name(static_cast<v1::StopReason>(reason)) + "` |"));
  }
}

}  // namespace
}  // namespace warmsolve
