#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <iostream>
#include <list>

#include "proto/host.hpp"
#include "server/claim.hpp"
#include "server/daemon.hpp"
#include "solvers/error.hpp"

namespace warmsolve::server {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

struct Flags {
  Config config;
  solvers::DeviceOptions device;
  std::vector<std::string> listen;
  std::optional<std::string> metrics;
  std::string log_level = "info";
};

void declare(CLI::App& app, Flags& flags) {
  Config& config = flags.config;
  config.host_memory_limit = physical_memory() / 2;
  const CLI::Validator size = CLI::AsSizeValue(true).description("");
  const CLI::Validator bytes = CLI::Range(std::int64_t{1}, std::int64_t{1} << 60).description("");
  const CLI::Validator seconds = CLI::Range(0.0, 1e9).description("");

  app.set_version_flag("--version", WARMSOLVE_VERSION);
  app.add_option("--listen", flags.listen,
                 "unix:PATH or a loopback HOST:PORT; may be repeated. Default: a private socket")
      ->type_name("ADDRESS");
  app.add_option("--metrics", flags.metrics,
                 "Serve Prometheus metrics at /metrics on this loopback HOST:PORT")
      ->type_name("ADDRESS");
  app.add_option("--device", flags.device.name, "auto, cpu, cuda or cuda:N")->capture_default_str();
  app.add_option("--memory-limit", flags.device.memory_limit,
                 "The device's memory to use, such as 8GiB. Default: all")
      ->transform(size)
      ->check(bytes)
      ->type_name("SIZE");
  app.add_option(
         "--host-memory-limit", config.host_memory_limit,
         "Bounds shared regions and the buffers of uploads and solves. Default: half of the host's memory")
      ->transform(size)
      ->check(bytes)
      ->type_name("SIZE");
  app.add_option("--idle-exit", config.idle_exit_seconds,
                 "Exit after this long with no client and no named session")
      ->check(seconds)
      ->type_name("SECONDS");
  app.add_option("--session-idle", config.session_idle_seconds,
                 "Drop an automatic session after this long unused")
      ->check(seconds)
      ->type_name("SECONDS")
      ->capture_default_str();
  app.add_option("--drain", config.drain_seconds, "When stopping, let running requests go on for this long")
      ->check(seconds)
      ->type_name("SECONDS")
      ->capture_default_str();
  app.add_flag("--step-from-host", flags.device.step_from_host,
               "Launch each kernel of a loop singly, for profilers")
      ->envname("WARMSOLVE_STEP_FROM_HOST");
  app.add_flag("--always-stage", config.always_stage,
               "Move vectors on the CPU device as on a GPU, to test those paths without one");
  app.add_option("--log-level", flags.log_level, "debug adds a line for each solve")
      ->check(CLI::IsMember({"debug", "info", "warning", "error", "off"}))
      ->capture_default_str();
}

std::vector<Address> addresses_of(const std::vector<std::string>& texts) {
  if (texts.empty()) return {Address::private_socket()};
  std::vector<Address> addresses;
  for (const std::string& text : texts) {
    const Address address = Address::parse(text);
    if (std::ranges::count(addresses, address.text(), &Address::text) == 0) addresses.push_back(address);
  }
  return addresses;
}

Address metrics_address(const std::string& text) {
  Address address = Address::parse(text);
  if (address.is_unix())
    throw Error(ErrorCode::invalid_input, "--metrics needs HOST:PORT, since Prometheus reads it over TCP");
  return address;
}

/// Before any thread of the daemon's starts, so that each inherits the mask. The calling thread must read it.
Descriptor divert_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor file(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!file) throw_errno(ErrorCode::out_of_resources, "signalfd");
  // A library's threads can be older than this mask, as OpenBLAS's are. They pass the signals on.
  static const pthread_t main_thread = pthread_self();
  for (const int number : {SIGTERM, SIGINT}) {
    std::signal(number, [](int taken) { pthread_kill(main_thread, taken); });
  }
  return file;
}

/// Each client holds a few descriptors, and the usual soft limit is only 1024.
void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int run(int argc, char** argv) {
  CLI::App app("The warmsolve daemon: keeps linear systems on a GPU and solves them for its clients.",
               "warmsolved");
  Flags flags;
  declare(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  spdlog::set_default_logger(spdlog::stderr_logger_mt("warmsolved"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %l: %v");
  spdlog::set_level(spdlog::level::from_str(flags.log_level));
  umask(S_IRWXG | S_IRWXO);  // Makes the sockets private from the moment they exist.
  allow_many_files();
  const Descriptor signals = divert_signals();

  flags.config.addresses = addresses_of(flags.listen);
  std::list<Claim> claims(flags.config.addresses.begin(), flags.config.addresses.end());
  if (flags.metrics) claims.emplace_back(flags.config.metrics.emplace(metrics_address(*flags.metrics)));
  const auto device = solvers::open_device(flags.device);
  const solvers::DeviceInfo info = device->info();
  spdlog::info("warmsolved {} on {} ({}){}", WARMSOLVE_VERSION, info.name, info.model,
               flags.device.name == "auto" && info.name == "cpu"
                   ? ", since there is no GPU that this build can use"
                   : "");
  return serve(flags.config, *device, signals);
}

int fail(const std::exception& error, bool bad_usage) {
  std::cerr << "warmsolved: " << error.what() << '\n';
  return bad_usage ? kBadUsage : kFailure;
}

}  // namespace
}  // namespace warmsolve::server

int main(int argc, char** argv) {
  using namespace warmsolve;
  try {
    return server::run(argc, argv);
  } catch (const Error& error) {
    return server::fail(error, error.code() == ErrorCode::invalid_input);
  } catch (const solvers::Error& error) {
    return server::fail(error, error.fault() == solvers::Fault::invalid_input);
  } catch (const std::exception& error) {
    return server::fail(error, false);
  }
}
