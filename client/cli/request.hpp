#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "client/cli/inputs.hpp"
#include "client/cli/outcome.hpp"

// What `solve` and `multiply` share.
namespace warmsolve::cli {

/// Makes a request's vectors. Setting up shared memory pays only if they are used again and again.
class VectorMaker {
 public:
  VectorMaker(const Client& client, v1::ScalarType type, const Arguments& arguments)
      : client_(client), type_(type), shared_(arguments.repeat && arguments.path != v1::PATH_STREAM) {}

  [[nodiscard]] OwnedNumbers zeros(std::size_t count) const;
  [[nodiscard]] OwnedNumbers from(VectorFile file, Underflow underflow) const;

 private:
  const Client& client_;
  v1::ScalarType type_;
  bool shared_;
};

/// Throws now what writing the `result` would throw later, or if it would overwrite the matrix.
void check_output(const Arguments& arguments, const char* result);

/// A command's session, once its files have been read.
struct Opened {
  Client client;
  Session session;
  bool from_file;
  Deadline deadline;
};

/// Connects, finds or uploads the system, and fills in what `solved` says of it.
Opened open_system(SystemArgument system, const Arguments& arguments, Solved& solved);

using Request = std::function<v1::SolveReport(const SolveSettings&)>;

/// Makes the request, and under --repeat makes it again. Fills in the report and the repeats.
void run_requests(const Request& request, SolveSettings settings, const Opened& opened,
                  const Arguments& arguments, Solved& solved);

/// Writes the result, if the command names a file for it.
void write_output(Numbers result, std::int64_t columns, Solved& solved);

/// The 2-norm of the numbers, each less `origin`.
double distance_from(double origin, Numbers numbers);

}  // namespace warmsolve::cli
