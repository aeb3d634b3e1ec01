#pragma once

#include <functional>

#include "server/core.hpp"
#include "warmsolve/v1/warmsolve.pb.h"

namespace warmsolve::server {

/// A system on its way in. Its members throw Errors.
class Upload {
 public:
  /// Refuses whatever the header alone shows to be wrong, before any memory is taken.
  Upload(Core& core, const v1::UploadHeader& header);

  void append(const v1::UploadRequest& request);

  /// Puts the system on the device and in the table, unless its client has given up meanwhile.
  SessionPointer finish(const std::function<bool()>& abandoned);

 private:
  void prepare(Session& session);

  Core& core_;
  Lifecycle::Request request_;
  v1::UploadHeader header_;
  solvers::MatrixShape shape_;
  solvers::MatrixBytes sizes_;
  IncomingArray row_indices_;
  IncomingArray column_indices_;
  IncomingArray values_;
  IncomingArray coordinates_;
  IncomingArray near_nullspace_;
  IncomingArray nullspace_;
};

}  // namespace warmsolve::server
