#include "server/upload.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "proto/options.hpp"
#include "proto/wire.hpp"
#include "server/convert.hpp"

namespace warmsolve::server {
namespace {

constexpr int kMaxAxes = 3;
constexpr std::size_t kLongestContentKey = 64;

std::size_t at_most(std::int64_t most, std::string_view name, std::int64_t count) {
  if (count >= 0 && count <= most) return count;
  throw Error(ErrorCode::invalid_input, fmt::format("{} must be from 0 to {}, not {}", name, most, count));
}

std::size_t coordinate_bytes(const v1::UploadHeader& header) {
  return at_most(header.shape().rows(), "the coordinates' nodes", header.nodes()) *
         at_most(kMaxAxes, "the coordinates' axes", header.axes()) * sizeof(double);
}

std::size_t vector_bytes(const solvers::MatrixShape& shape, std::string_view name, int vectors) {
  return at_most(solvers::kMaxNullVectors, name, vectors) * shape.rows *
         solvers::scalar_bytes(shape.scalar_type);
}

}  // namespace

Upload::Upload(Core& core, const v1::UploadHeader& header)
    : core_(core),
      request_(core.lifecycle),
      header_(header),
      shape_(to_solver(header.shape())),
      sizes_(solvers::check_shape(shape_)),
      row_indices_(core.host_memory, "row_indices", sizes_.row_indices),
      column_indices_(core.host_memory, "column_indices", sizes_.column_indices),
      values_(core.host_memory, "values", sizes_.values),
      coordinates_(core.host_memory, "coordinates", coordinate_bytes(header)),
      near_nullspace_(core.host_memory, "near_nullspace",
                      vector_bytes(shape_, "near_nullspace_vectors", header.near_nullspace_vectors())),
      nullspace_(core.host_memory, "nullspace",
                 vector_bytes(shape_, "nullspace_vectors", header.nullspace_vectors())) {
  core.host_memory.check_could_fit(sizes_.row_indices + sizes_.column_indices + sizes_.values, "the matrix");
  validate(header.defaults());
  at_most(kLongestContentKey, "the length of content_key", std::ssize(header.content_key()));
  if (!header.content_key().empty() && (!header.name().empty() || header.defaults().ByteSizeLong() > 0)) {
    throw Error(ErrorCode::invalid_input,
                "a session with a content_key can have neither a name nor defaults");
  }
  if (header.name().empty()) return;
  check_session_name(header.name());
  if (!header.replace()) core.sessions.check_name_is_free(header.name());
}

void Upload::append(const v1::UploadRequest& request) {
  row_indices_.append(bytes_of(request.row_indices()));
  column_indices_.append(bytes_of(request.column_indices()));
  values_.append(bytes_of(request.values()));
  coordinates_.append(bytes_of(request.coordinates()));
  near_nullspace_.append(bytes_of(request.near_nullspace()));
  nullspace_.append(bytes_of(request.nullspace()));
}

void Upload::prepare(Session& session) {
  solvers::SolveOptions options = to_solver(session.defaults);
  options.make_room = [this] { return core_.sessions.evict(); };
  try {
    core_.sessions.with_room([&] { session.system->prepare(options); });
  } catch (const solvers::Error& error) {
    // Nothing that the user asked for has failed, and the session can still be described.
    const bool left_to_us =
        session.defaults.method() == v1::METHOD_AUTO && session.defaults.pc() == v1::PRECONDITIONER_AUTO;
    if (error.fault() != solvers::Fault::unsuitable || !left_to_us) throw;
  }
}

SessionPointer Upload::finish(const std::function<bool()>& abandoned) {
  const solvers::SystemInput input{.shape = shape_,
                                   .row_indices = row_indices_.bytes(),
                                   .column_indices = column_indices_.bytes(),
                                   .values = values_.bytes(),
                                   .coordinates = coordinates_.bytes(),
                                   .axes = header_.axes(),
                                   .near_nullspace = near_nullspace_.bytes(),
                                   .nullspace = nullspace_.bytes(),
                                   .host_budget = &core_.host_memory};
  auto session = std::make_shared<Session>();
  session->name = header_.name();
  session->content_key = header_.content_key();
  session->defaults = header_.defaults();
  session->rows = shape_.rows;
  session->scalar_type = shape_.scalar_type;

  const auto create = [&] { return core_.device.create_system(input); };
  const bool hopeless = std::cmp_greater(sizes_.row_indices + sizes_.column_indices + sizes_.values,
                                         core_.device.info().memory_limit);
  session->system = hopeless ? create() : core_.sessions.with_room(create);  // Evict nothing in vain.
  if (!session->name.empty()) prepare(*session);
  if (abandoned()) throw Error(ErrorCode::cancelled, "cancelled");

  session = core_.sessions.add(session, header_.replace());
  spdlog::info("made session {}{}: {} x {}, {} entries", session->id,
               session->name.empty() ? "" : " named " + in_quotes(session->name), shape_.rows, shape_.columns,
               shape_.entries);
  return session;
}

}  // namespace warmsolve::server
