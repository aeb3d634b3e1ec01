#pragma once

#include <string>
#include <vector>

#include "client/cli/characterize/results.hpp"
#include "client/client.hpp"

// Each of these is a stage of the command that shows its progress and that Ctrl-C ends with an Error.
namespace warmsolve::cli::characterize {

/// For what takes an upload each time.
inline constexpr int kSlowRepeats = 3;

struct Effort {
  double scale = 1;  ///< Of the dense matrix's rows. Memory and time go with its square.
  int repeats = 1;
};

/// A session that is dropped with this object, and by the daemon if the process dies first.
class Uploaded {
 public:
  Uploaded(const Client& client, const SystemView& system, UploadSettings settings);
  Uploaded(const Uploaded&) = delete;
  Uploaded& operator=(const Uploaded&) = delete;
  ~Uploaded();

  const Session* operator->() const { return &session_; }

 private:
  Session session_;
};

/// Calls `sample`, which gives a measurement, so many times.
template <class Sample>
Figure repeated(int repeats, Sample sample) {
  std::vector<double> samples(repeats);
  for (double& value : samples) value = sample();
  return summarise(std::move(samples));
}

/// Has no address. Sends one request, to learn the path that vectors take.
Machine identify(const Client& client);

/// The bytes that a matrix may take while this process and the daemon both hold it, with room to spare.
std::int64_t spare_memory(const Client& client);

/// These fill in their part of the results, and add any notes.
void measure_hardware(const Client& client, const Effort& effort, Results& results);
void measure_dense(const Client& client, const Effort& effort, Results& results);
/// Either client may be null.
void measure_solves(const Client* cpu, const Client* gpu, const Effort& effort, Results& results);

}  // namespace warmsolve::cli::characterize
