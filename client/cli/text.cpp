#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "client/cli/characterize/report.hpp"
#include "client/cli/layout.hpp"
#include "client/cli/measurements.hpp"
#include "client/cli/outcome.hpp"
#include "proto/options.hpp"
#include "proto/wire.hpp"

namespace warmsolve::cli {
namespace {

constexpr int kMostColumnsShown = 20;
constexpr double kBarWidth = 20;

std::string scientific(double value) {
  return fmt::format("{:.2e}", value);
}

std::string describe(const v1::Copies& copies) {
  return fmt::format("{}, {}", counted(copies.count(), "copy", "copies"), byte_size(copies.bytes()));
}

/// Such as "icc (natural order, shift 0.25)".
std::string preconditioner_name(const std::string& name, const std::string& ordering, double shift) {
  std::vector<std::string> details;
  if (!ordering.empty()) details.push_back(ordering + " order");
  if (shift != 0) details.push_back(fmt::format("shift {:.3g}", shift));
  return details.empty() ? name : fmt::format("{} ({})", name, fmt::join(details, ", "));
}

std::string symmetry(const v1::MatrixInfo& matrix) {
  if (!is_complex(matrix.scalar_type())) return matrix.symmetric() ? "yes" : "no";
  if (matrix.hermitian()) return matrix.symmetric() ? "symmetric and Hermitian" : "Hermitian";
  return matrix.symmetric() ? "complex symmetric, not Hermitian" : "no";
}

std::string histories(const v1::SolveReport& report) {
  std::string text;
  for (int column = 0; column < report.columns_size(); ++column) {
    const std::vector<double> history = residual_history(report.columns(column));
    if (history.empty()) continue;
    Table table(">>");
    table.add({"iteration",
               report.columns_size() > 1 ? fmt::format("residual of column {}", column + 1) : "residual"});
    for (std::size_t i = 0; i < history.size(); ++i)
      table.add({std::to_string(i), fmt::format("{:.6e}", history[i])});
    text += table.text() + "\n";
  }
  return text;
}

std::string column_table(const v1::SolveReport& report) {
  if (report.columns_size() < 2) return "";
  Table table("><>>");
  table.add({"column", "reason", "iterations", "relative residual"});
  for (int i = 0; i < std::min(report.columns_size(), kMostColumnsShown); ++i) {
    const v1::ColumnReport& column = report.columns(i);
    table.add({std::to_string(i + 1), choice_name(column.reason()), grouped(column.iterations()),
               scientific(column.relative_residual())});
  }
  const int hidden = report.columns_size() - kMostColumnsShown;
  return fmt::format("\n{}{}", table.text(),
                     hidden > 0 ? fmt::format("  and {} more, which --json lists\n", hidden) : "");
}

/// What the stages of a warm solve leave of the total.
double beyond_solving(const v1::Timing& timing) {
  return timing.total() - timing.queue() - timing.to_device() - timing.solve() - timing.from_device();
}

/// A session's first solve reports its upload and set-up even where an earlier command waited for them.
bool prepared_earlier(const v1::Timing& timing) {
  return timing.upload() > 0 && timing.upload() + timing.setup() > beyond_solving(timing);
}

/// Carrying the request, the vectors and any matrix.
double transport(const v1::Timing& timing) {
  const double preparing = prepared_earlier(timing) ? 0 : timing.upload() + timing.setup();
  return std::max(0.0, beyond_solving(timing) - preparing);
}

std::string time_table(const Solved& solved, const char* work) {
  const v1::Timing& timing = solved.report.timing_ms();
  const v1::Transfers& transfers = solved.report.transfers();
  const auto& repeats = solved.repeats;
  Table table("<>><<");
  table.add({"time, ms", repeats ? "first" : "", repeats ? fmt::format("median of {}", repeats->count) : ""});
  const auto add = [&](const char* stage, auto figure, const std::string& note, bool with_bar = true) {
    const double ms = std::invoke(figure, timing);
    const double first = repeats ? std::invoke(figure, repeats->first) : 0;
    if (ms == 0 && first == 0 && note.empty()) return;
    const double share = with_bar && ms > 0 ? ms / std::max(ms, timing.total()) : 0;
    table.add({stage, repeats ? fmt::format("{:.3f}", first) : "", fmt::format("{:.3f}", ms),
               std::string(std::lround(kBarWidth * share), '#'), note});
  };
  add("queue", &v1::Timing::queue, "");
  const bool earlier = prepared_earlier(repeats ? repeats->first : timing);
  add("upload", &v1::Timing::upload, earlier ? "earlier, not in the total" : "", !earlier);
  add("setup", &v1::Timing::setup, earlier ? "earlier, not in the total" : "", !earlier);
  add("to device", &v1::Timing::to_device, describe(transfers.to_device()));
  add(work, &v1::Timing::solve,
      timing.has_solve_device() ? fmt::format("{:.3f} by the GPU's clock", timing.solve_device()) : "");
  add("from device", &v1::Timing::from_device, describe(transfers.from_device()));
  add("transport", transport, choice_name(transfers.path()));
  add("total", &v1::Timing::total,
      repeats ? fmt::format("from {:.3f} to {:.3f}", repeats->least_total, repeats->greatest_total) : "",
      false);
  return table.text();
}

/// `work` names the stage on the device.
std::string times(const Solved& solved, const char* work) {
  const CommandTiming& own = solved.command_ms;
  return fmt::format("{}  besides: reading {}, connecting {}{}{}\n", time_table(solved, work),
                     duration(own.read), duration(own.connect),
                     own.find > 0 ? ", finding the session " + duration(own.find) : "",
                     solved.output ? ", writing " + duration(own.write) : "") +
         event_table(solved.report.log());
}

/// Goes before the matrix's name.
std::string orientation_words(const Solved& solved) {
  return solved.orientation.empty() ? "" : fmt::format("the {} of ", solved.orientation);
}

std::string describe(const Solved& solved) {
  const v1::SolveReport& report = solved.report;
  const std::string orientation = orientation_words(solved);
  Table facts("<<");
  facts.add({"system", fmt::format("{}{}, {}, {}", orientation, solved.system,
                                   counted(solved.rows, "row", "rows"), choice_name(solved.scalar_type))});
  const std::string means = report.factors().empty()
                                ? "preconditioner " + preconditioner_name(report.preconditioner(),
                                                                          report.ordering(), report.shift())
                                : "factors by " + report.factors();
  facts.add({"solver", fmt::format("{}, {}, on {}, {}", report.method(), means, report.device(),
                                   report.warm() ? "warm" : "cold")});
  if (report.block_width() > 1)
    facts.add({"blocks", fmt::format("up to {} columns at a time", report.block_width())});
  if (!report.choice().empty()) facts.add({"why", report.choice()});
  for (const std::string& note : report.notes()) facts.add({"note", note});
  if (solved.error_norm)
    facts.add(
        {"error", fmt::format("|x - 1| = {:.2e}, as b is {}A times ones", *solved.error_norm, orientation)});
  if (solved.output) facts.add({"solution", *solved.output});
  return fmt::format(
      "{}{} ({}) after {}{}; relative residual {:.2e}\n{}{}\n{}", histories(report),
      report.converged() ? "Converged" : "Not converged", choice_name(report.reason()),
      counted(report.iterations(), "iteration", "iterations"),
      report.columns_size() > 1 ? fmt::format(" in the worst of {} columns", report.columns_size()) : "",
      report.relative_residual(), facts.text(), column_table(report), times(solved, "solve"));
}

std::string describe(const Multiplied& product) {
  const Solved& run = product.run;
  Table facts("<<");
  facts.add({"matrix", fmt::format("{}, {} x {}, {}", run.system, grouped(run.rows), grouped(product.columns),
                                   choice_name(run.scalar_type))});
  facts.add({"device", fmt::format("{}, {}", run.report.device(), run.report.warm() ? "warm" : "cold")});
  for (const std::string& note : run.report.notes()) facts.add({"note", note});
  if (run.output) facts.add({"product", *run.output});
  return fmt::format("Multiplied {} by {}the matrix; the product's norm is {:.6e}\n{}\n{}",
                     counted(product.vectors, "vector", "vectors"), orientation_words(run), product.norm,
                     facts.text(), times(run, "multiply"));
}

std::string describe(const Updated& updated) {
  const v1::UpdateReport& report = updated.report;
  const v1::Timing& timing = report.timing_ms();
  Table facts("<<");
  facts.add({"set-up", report.setup().empty() ? "none was resident" : report.setup()});
  for (const std::string& note : report.notes()) facts.add({"note", note});
  facts.add({"time", fmt::format("{}, by {}: queue {}, upload {}, setup {}", duration(timing.total()),
                                 choice_name(report.path()), duration(timing.queue()),
                                 duration(timing.upload()), duration(timing.setup()))});
  return fmt::format("Updated {}\n{}", printable(updated.session), facts.text());
}

std::string describe(const v1::PreconditionerInfo& preconditioner) {
  if (preconditioner.factor_entries() > 0) {
    return fmt::format("\nFactors by {}: {}, {} entries\n", printable(preconditioner.name()),
                       byte_size(preconditioner.bytes()), grouped(preconditioner.factor_entries()));
  }
  const std::string title =
      fmt::format("\nPreconditioner {}: {}",
                  printable(preconditioner_name(preconditioner.name(), preconditioner.ordering(),
                                                preconditioner.shift())),
                  byte_size(preconditioner.bytes()));
  Table notes("<<");
  for (const std::string& note : preconditioner.notes()) notes.add({"note", note});
  if (preconditioner.levels().empty()) return title + "\n" + notes.text();
  Table table(">>>>><");
  table.add({"level", "rows", "entries", "per row", "block", "precision"});
  for (int number = 0; const v1::LevelInfo& level : preconditioner.levels()) {
    const auto per_row =
        static_cast<double>(level.entries()) / std::max(1.0, static_cast<double>(level.rows()));
    table.add({std::to_string(number++), grouped(level.rows()), grouped(level.entries()),
               fmt::format("{:.1f}", per_row), std::to_string(level.block_size()), level.precision()});
  }
  return fmt::format("{}, operator complexity {:.2f}, grid complexity {:.2f}\n{}{}", title,
                     preconditioner.operator_complexity(), preconditioner.grid_complexity(), table.text(),
                     notes.text());
}

void add_analysis(const v1::MatrixInfo& matrix, Table& facts) {
  if (matrix.dense()) {
    facts.add(
        {"entries", fmt::format("{}, dense: {} resident, {} streamed", grouped(matrix.entries()),
                                byte_size(matrix.resident_bytes()), byte_size(matrix.streamed_bytes()))});
  } else {
    facts.add({"entries", fmt::format("{}, with {} in the longest row", grouped(matrix.entries()),
                                      grouped(matrix.longest_row()))});
  }
  if (matrix.rows() != matrix.columns() || matrix.streamed_bytes() > 0) return;
  facts.add({"symmetric", symmetry(matrix)});
  facts.add({"diagonal", fmt::format("{}, {}", choice_name(matrix.diagonal_sign()),
                                     counted(matrix.zero_diagonals(), "zero", "zeros"))});
  facts.add({"fixed rows", grouped(matrix.fixed_rows())});
}

std::string describe(const v1::SessionInfo& session) {
  const v1::MatrixInfo& matrix = session.matrix();
  Table facts("<<");
  facts.add({"size", fmt::format("{} x {}, {}", grouped(matrix.rows()), grouped(matrix.columns()),
                                 choice_name(matrix.scalar_type()))});
  add_analysis(matrix, facts);
  facts.add({"memory", fmt::format("{}, at most {}; the packed matrix is {}", byte_size(session.bytes()),
                                   byte_size(session.peak_bytes()), byte_size(matrix.packed_bytes()))});
  if (session.has_preconditioning())
    facts.add({"pc-matrix", counted(session.preconditioning().entries(), "entry", "entries")});
  facts.add({"solves", grouped(session.solves())});
  facts.add({"updates", grouped(session.updates())});
  std::vector<std::string> defaults;
  for (const auto& [name, value] : given_options(session.defaults()))
    defaults.push_back(fmt::format("{}={}", name, value));
  if (!defaults.empty()) facts.add({"defaults", fmt::format("{}", fmt::join(defaults, " "))});

  const std::string title =
      session.name().empty() ? session.id() : fmt::format("@{} ({})", session.name(), session.id());
  std::string text =
      fmt::format("Session {} on {}\n{}", printable(title), printable(session.device()), facts.text());
  for (const v1::PreconditionerInfo& preconditioner : session.preconditioners())
    text += describe(preconditioner);
  return text;
}

std::string describe(const v1::ListReply& list) {
  if (list.sessions().empty()) return "No sessions\n";
  Table table("<<<>>>>>");
  table.add({"name", "id", "device", "rows", "entries", "memory", "solves", "idle"});
  for (const v1::SessionInfo& session : list.sessions()) {
    const std::string unnamed = session.automatic() ? "(automatic)" : "-";
    table.add({session.name().empty() ? unnamed : "@" + session.name(), session.id(), session.device(),
               grouped(session.matrix().rows()), grouped(session.matrix().entries()),
               byte_size(session.bytes()), grouped(session.solves()),
               session.requests() > 0 ? "busy" : duration(1000 * session.idle_seconds())});
  }
  return table.text();
}

std::string describe(const v1::StatusReply& status) {
  const auto usage = [](std::int64_t used, std::int64_t limit) {
    return fmt::format("{} of {} in use", byte_size(used), byte_size(limit));
  };
  Table facts("<<");
  for (const std::string& address : status.addresses()) facts.add({"address", address});
  for (const v1::DeviceInfo& device : status.devices()) {
    facts.add({"device", fmt::format("{} ({}), {}", device.name(), device.model(),
                                     usage(device.memory_used(), device.memory_limit()))});
  }
  facts.add({"host memory", usage(status.host_memory_used(), status.host_memory_limit())});
  facts.add({"load", fmt::format("{}, {} in progress", counted(status.sessions(), "session", "sessions"),
                                 counted(status.requests(), "request", "requests"))});
  return fmt::format("warmsolved {}, process {}, up {}\n{}", printable(status.version()), status.pid(),
                     duration(1000 * status.uptime_seconds()), facts.text());
}

std::string describe(const v1::MetricsReply& metrics) {
  return metrics_page(metrics);
}

std::string describe(const Dropped& dropped) {
  return fmt::format("Dropped {}\n", printable(dropped.session));
}

std::string describe(const Stopped& stopped) {
  return fmt::format("Stopped the daemon at {}\n", printable(stopped.address));
}

std::string describe(const Generated& generated) {
  return fmt::format("Wrote {}: {}, {}\n", printable(fmt::format("{}", fmt::join(generated.files, " and "))),
                     counted(generated.rows, "row", "rows"), counted(generated.entries, "entry", "entries"));
}

std::string describe(const Characterized& outcome) {
  return characterize::as_text(outcome.results) +
         (outcome.report ? fmt::format("\nWrote {}\n", printable(*outcome.report)) : "");
}

}  // namespace

std::string as_text(const Outcome& outcome) {
  return std::visit([](const auto& result) { return describe(result); }, outcome);
}

}  // namespace warmsolve::cli
