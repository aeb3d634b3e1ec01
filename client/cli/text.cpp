#include <fmt/format.h>

#include <algorithm>

#include "client/cli/characterize/report.hpp"
#include "client/cli/layout.hpp"
#include "client/cli/metrics_text.hpp"
#include "client/cli/outcome.hpp"
#include "client/cli/ranks_text.hpp"
#include "client/cli/request_text.hpp"
#include "proto/options.hpp"
#include "proto/wire.hpp"

namespace warmsolve::cli {
namespace {

std::string symmetry(const v1::MatrixInfo& matrix) {
  if (!is_complex(matrix.scalar_type())) return matrix.symmetric() ? "yes" : "no";
  if (matrix.hermitian()) return matrix.symmetric() ? "symmetric and Hermitian" : "Hermitian";
  return matrix.symmetric() ? "complex symmetric, not Hermitian" : "no";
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
  add_ranks(session.ranks(), facts);
  facts.add({"memory", fmt::format("{}, at most {}; a product reads {}", byte_size(session.bytes()),
                                   byte_size(session.peak_bytes()), byte_size(matrix.packed_bytes()))});
  if (session.on_host())
    facts.add({"place", fmt::format("host memory, {}, until its next use", byte_size(session.host_bytes()))});
  if (session.moves() > 0) facts.add({"moves to the host", grouped(session.moves())});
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

std::string unreachable(const DaemonStatus& daemon) {
  return fmt::format("{} is unreachable: {}\n", printable(daemon.address), printable(daemon.error));
}

std::string describe(const Listed& listed) {
  Table table("<<<>>>>><");
  const auto add = [&](std::vector<std::string> cells, const std::string& daemon) {
    if (listed.of_fleet) cells.push_back(daemon);
    table.add(std::move(cells));
  };
  add({"name", "id", "device", "rows", "entries", "memory", "solves", "idle"}, "daemon");
  for (const v1::SessionInfo& session : listed.list.sessions()) {
    const std::string unnamed = session.automatic() ? "(automatic)" : "-";
    add({session.name().empty() ? unnamed : "@" + session.name(), session.id(),
         session.on_host() ? fmt::format("host, from {}", session.device()) : session.device(),
         grouped(session.matrix().rows()), grouped(session.matrix().entries()),
         byte_size(session.bytes() + session.host_bytes()), grouped(session.solves()),
         session.requests() > 0 ? "busy" : duration(1000 * session.idle_seconds())},
        session.daemon());
  }
  const char* none =
      listed.unreachable.empty() ? "No sessions\n" : "No sessions on the daemons that answer\n";
  std::string text = listed.list.sessions().empty() ? none : table.text();
  for (const DaemonStatus& daemon : listed.unreachable) text += unreachable(daemon);
  return text;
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
    if (status.devices_size() > 1 || device.sessions_on_host() > 0) {
      facts.add(
          {"", fmt::format("{}, {} of them in host memory", counted(device.sessions(), "session", "sessions"),
                           grouped(device.sessions_on_host()))});
    }
    if (device.caller_memory_limit() < device.memory_limit())
      facts.add({"your quota", usage(device.caller_memory_used(), device.caller_memory_limit())});
  }
  facts.add({"host memory", usage(status.host_memory_used(), status.host_memory_limit())});
  if (status.caller_host_memory_limit() < status.host_memory_limit())
    facts.add({"your quota", usage(status.caller_host_memory_used(), status.caller_host_memory_limit())});
  add_ranks(status, facts);
  facts.add({"load", fmt::format("{}, {} in progress", counted(status.sessions(), "session", "sessions"),
                                 counted(status.requests(), "request", "requests"))});
  return fmt::format("warmsolved {}, process {}, up {}{}\n{}", printable(status.version()), status.pid(),
                     duration(1000 * status.uptime_seconds()), status.draining() ? ", shutting down" : "",
                     facts.text());
}

std::string describe(const Surveyed& fleet) {
  const auto answering = std::ranges::count(fleet.daemons, "", &DaemonStatus::error);
  std::string text = fmt::format("Daemons that answer: {} of {}\n", answering, fleet.daemons.size());
  for (const DaemonStatus& daemon : fleet.daemons) {
    text.append("\n").append(daemon.status
                                 ? fmt::format("{}: {}", printable(daemon.address), describe(*daemon.status))
                                 : unreachable(daemon));
  }
  return text;
}

std::string describe(const v1::MetricsReply& metrics) {
  return metrics_page(metrics);
}

std::string describe(const Dropped& dropped) {
  return fmt::format("Dropped {}\n", printable(dropped.session));
}

std::string describe(const Stopped& stopped) {
  return fmt::format("Stopped the daemon{} at {}\n", stopped.of_fleet ? "s" : "", printable(stopped.address));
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
