#pragma once

#include <sys/types.h>

#include <string>

#include "client/control.hpp"
#include "proto/address.hpp"

namespace warmsolve::cli::characterize {

/// A warmsolved of this process's own. It ends with this object, or with the thread that made it.
class TemporaryDaemon {
 public:
  /// Returns once it listens. Throws an Error with the cause if it cannot be started.
  TemporaryDaemon(const std::string& device, const Control& control);
  TemporaryDaemon(const TemporaryDaemon&) = delete;
  TemporaryDaemon& operator=(const TemporaryDaemon&) = delete;
  ~TemporaryDaemon() { stop(); }

  [[nodiscard]] std::string address() const { return address_.text(); }

 private:
  void await_start(const Descriptor& log, const Control& control);
  void stop() const;

  Address address_;
  pid_t pid_ = -1;
};

}  // namespace warmsolve::cli::characterize
