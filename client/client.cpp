#include "client/client.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <limits>

#include "client/connection.hpp"
#include "client/content_key.hpp"
#include "client/conversion.hpp"
#include "client/private_daemon.hpp"

namespace warmsolve {
namespace {

Address find_daemon(const ConnectSettings& settings) {
  if (!settings.address.empty()) return Address::parse(settings.address);
  if (const char* named = std::getenv("WARMSOLVE_SERVER"); named != nullptr && *named != '\0') {
    return Address::parse(named);
  }
  Address address = Address::private_socket();
  if (settings.start_daemon) detail::ensure_private_daemon(address);
  return address;
}

/// How many times `unit` goes into the length of an optional array.
std::int64_t whole_multiple(std::string_view name, Numbers array, std::int64_t unit,
                            std::string_view unit_name) {
  if (array.empty()) return 0;
  if (unit > 0 && std::ssize(array) % unit == 0) return std::ssize(array) / unit;
  throw Error(ErrorCode::invalid_input, fmt::format("{} has {} numbers, which is not a multiple of the {} {}",
                                                    name, array.size(), unit, unit_name));
}

v1::UploadHeader header_of(const SystemView& system) {
  v1::UploadHeader header;
  v1::Shape& shape = *header.mutable_shape();
  shape.set_layout(system.layout);
  shape.set_index_type(system.index_type);
  shape.set_scalar_type(system.values.type());
  shape.set_rows(system.rows);
  shape.set_columns(system.columns);
  shape.set_entries(std::ssize(system.values));
  header.set_nodes(whole_multiple("coordinates", system.coordinates, system.axes, "axes"));
  header.set_axes(system.coordinates.empty() ? 0 : system.axes);
  header.set_near_nullspace_vectors(
      static_cast<int>(whole_multiple("near_nullspace", system.near_nullspace, system.rows, "rows")));
  header.set_nullspace_vectors(
      static_cast<int>(whole_multiple("nullspace", system.nullspace, system.rows, "rows")));
  return header;
}

/// A system whose optional vectors have its matrix's type. header_of() has checked their sizes.
class UniformSystem {
 public:
  explicit UniformSystem(const SystemView& system) : view_(system) {
    match(view_.near_nullspace, near_nullspace_, "near_nullspace");
    match(view_.nullspace, nullspace_, "nullspace");
  }

  [[nodiscard]] const SystemView& view() const { return view_; }

 private:
  void match(Numbers& vectors, OwnedNumbers& copy, std::string_view name) const {
    if (vectors.empty() || vectors.type() == view_.values.type()) return;
    copy = OwnedNumbers::zeros(view_.values.type(), vectors.size());
    convert(vectors, copy.view, view_.rows, name);
    vectors = copy.view;
  }

  SystemView view_;
  OwnedNumbers near_nullspace_;
  OwnedNumbers nullspace_;
};

}  // namespace

Client::Client(const ConnectSettings& settings) {
  const Address address = find_daemon(settings);
  if (address.is_unix() && !connect_unix(address.path)) {  // gRPC would bury the cause.
    throw_errno(ErrorCode::unavailable, "no daemon answers at " + address.text());
  }
  connection_ = std::make_shared<detail::Connection>(address);
  static_cast<void>(status());
  connection_->local = detail::LocalLink::open(address);
}

const std::string& Client::address() const {
  return connection_->address;
}

bool Client::has_shared_memory() const {
  return connection_->local != nullptr;
}

Session Client::upload(const SystemView& system, const UploadSettings& settings) const {
  if (!settings.name.empty()) check_session_name(settings.name);
  v1::UploadHeader header = header_of(system);
  header.set_name(settings.name);
  header.set_replace(settings.replace);
  *header.mutable_defaults() = settings.defaults;
  return {connection_, connection_->rpc.upload(header, UniformSystem(system).view(), settings.control)};
}

Session Client::find_or_upload(const SystemView& system, const Control& control) const {
  v1::UploadHeader header = header_of(system);
  const UniformSystem uniform(system);
  header.set_content_key(detail::content_key(uniform.view()));
  v1::DescribeRequest request;
  request.set_content_key(header.content_key());
  try {
    return {connection_, connection_->rpc.describe(request, control)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  return {connection_, connection_->rpc.upload(header, uniform.view(), control)};
}

Session Client::open(const std::string& session) const {
  check_session_name(std::string_view(session).substr(session.starts_with('@') ? 1 : 0));
  v1::DescribeRequest request;
  request.set_session(session);
  return {connection_, connection_->rpc.describe(request)};
}

template <Scalar T>
Vector<T> Client::allocate(std::size_t count) const {
  if (count > std::numeric_limits<std::ptrdiff_t>::max() / sizeof(T)) {
    throw Error(ErrorCode::out_of_resources, fmt::format("cannot allocate {} numbers", count));
  }
  if (count == 0 || !has_shared_memory()) {
    const auto numbers = std::make_shared<std::vector<T>>(count);
    return {numbers, *numbers};
  }
  const auto region = connection_->local->allocate(count * sizeof(T));
  return {region, {reinterpret_cast<T*>(region->mapping.bytes().data()), count}};
}

template Vector<double> Client::allocate(std::size_t) const;
template Vector<float> Client::allocate(std::size_t) const;
template Vector<std::complex<double>> Client::allocate(std::size_t) const;
template Vector<std::complex<float>> Client::allocate(std::size_t) const;

std::vector<v1::SessionInfo> Client::sessions() const {
  const v1::ListReply reply = connection_->rpc.list();
  return {reply.sessions().begin(), reply.sessions().end()};
}

v1::StatusReply Client::status() const {
  return connection_->rpc.status();
}

void Client::stop() const {
  connection_->rpc.stop();
  if (const Address daemon = Address::parse(address()); daemon.is_unix()) detail::await_exit(daemon);
}

}  // namespace warmsolve
