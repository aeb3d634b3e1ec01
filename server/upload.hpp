#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "server/core.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

namespace warmsolve::server {

/// A system on its way in, over any transport. Its members throw Errors.
class Upload {
 public:
  /// Refuses whatever the header alone shows to be wrong, before any memory is taken.
  Upload(Core& core, const v1::UploadHeader& header);

  /// Of the arrays of an UploadRequest, in its order.
  [[nodiscard]] const std::vector<std::size_t>& sizes() const { return sizes_; }

  /// Puts the system on the device and in the table, unless its client has given up meanwhile. `arrival_ms`
  /// is the time that it took to bring the arrays to the device, if they are there.
  SessionPointer finish(std::span<const solvers::Bytes> arrays, const std::function<bool()>& abandoned,
                        double arrival_ms = 0);

 private:
  [[nodiscard]] solvers::SystemInput input_of(std::span<const solvers::Bytes> arrays) const;
  void prepare(Session& session);

  Core& core_;
  Lifecycle::Request request_;
  v1::UploadHeader header_;
  std::vector<std::size_t> sizes_;
};

}  // namespace warmsolve::server
