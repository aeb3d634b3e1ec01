#include "client/rpc.hpp"

#include <fmt/format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <array>

#include "proto/wire.hpp"
#include "warmsolve/v1/warmsolve.grpc.pb.h"

namespace warmsolve::detail {
namespace {

constexpr std::chrono::seconds kStatusTimeout(20);

/// Copies a chunk to the front of `rest`, and moves past it.
void put_chunk(const std::string& chunk, std::span<std::byte>& rest) {
  if (chunk.size() > rest.size()) throw Error(ErrorCode::internal, "the daemon sent too many numbers");
  std::ranges::copy(bytes_of(chunk), rest.begin());
  rest = rest.subspan(chunk.size());
}

}  // namespace

struct Rpc::Channel {
  std::string address;
  std::unique_ptr<v1::Solver::Stub> stub;
};

/// One call's context, tied to the caller's Control. Leaving it unfinished cancels the call.
class Rpc::Call {
 public:
  Call(const Channel& channel, Control control)
      : channel_(channel),
        control_(std::move(control)),
        on_stop_(control_.stop, [this] { context_.TryCancel(); }) {
    throw_if_cut_short(control_);
    if (control_.deadline && *control_.deadline != std::chrono::steady_clock::time_point::max()) {
      context_.set_deadline(std::chrono::system_clock::now() +
                            (*control_.deadline - std::chrono::steady_clock::now()));
    }
  }

  grpc::ClientContext* context() { return &context_; }

  void check(const grpc::Status& status) const {
    if (status.ok()) return;
    throw_if_cut_short(control_);
    const ErrorCode code = error_code_from_wire(status.error_code());
    if (code == ErrorCode::unavailable || code == ErrorCode::cancelled) {
      throw Error(ErrorCode::unavailable, fmt::format("the daemon at {} is unavailable: {}", channel_.address,
                                                      status.error_message()));
    }
    throw Error(code, status.error_message());
  }

  /// For a stream that has ended before all its numbers came.
  [[noreturn]] void fail(const grpc::Status& status) const {
    check(status);
    throw Error(ErrorCode::internal, "the daemon sent too few numbers");
  }

  template <typename Request, typename Reply>
  Reply unary(grpc::Status (v1::Solver::Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
              const Request& request = {}) {
    Reply reply;
    check(((*channel_.stub).*method)(&context_, request, &reply));
    return reply;
  }

 private:
  const Channel& channel_;
  Control control_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> on_stop_;
};

Rpc::Rpc(const Address& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);  // A report's histories can be long.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Retries would keep a copy of what is streamed, and a shared pool would inherit another client's back-off.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (address.is_unix()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  const auto channel =
      grpc::CreateCustomChannel(address.grpc_target(), grpc::InsecureChannelCredentials(), arguments);
  channel_ = std::make_unique<Channel>(Channel{address.text(), v1::Solver::NewStub(channel)});
}

Rpc::~Rpc() = default;

v1::SessionInfo Rpc::upload(const v1::UploadHeader& header, const SystemView& system,
                            const Control& control) const {
  using Request = v1::UploadRequest;
  struct Array {
    std::span<const std::byte> rest;
    std::string* (Request::*field)();
  };
  std::array arrays{Array{system.row_indices, &Request::mutable_row_indices},
                    Array{system.column_indices, &Request::mutable_column_indices},
                    Array{system.values.bytes(), &Request::mutable_values},
                    Array{std::as_bytes(system.coordinates), &Request::mutable_coordinates},
                    Array{system.near_nullspace.bytes(), &Request::mutable_near_nullspace},
                    Array{system.nullspace.bytes(), &Request::mutable_nullspace}};
  std::int64_t total = 0;
  for (const Array& array : arrays) total += std::ssize(array.rest);

  Call call(*channel_, control);
  v1::SessionInfo info;
  const auto stream = channel_->stub->Upload(call.context(), &info);
  Request request;
  *request.mutable_header() = header;
  bool open = stream->Write(request);
  std::int64_t sent = 0;
  for (Array& array : arrays) {
    request.Clear();
    while (open && !array.rest.empty()) {
      std::string& chunk = *(request.*array.field)();
      take_chunk(array.rest, chunk);
      open = stream->Write(request);
      sent += std::ssize(chunk);
      if (open && control.progress) control.progress(sent, total);
    }
  }
  stream->WritesDone();
  call.check(stream->Finish());
  return info;
}

v1::SolveReport Rpc::solve(const SolvePlan& plan) const {
  Call call(*channel_, plan.control());
  const auto stream = channel_->stub->SolveStream(call.context());
  v1::SolveReport whole = plan.run([&](Part& part) {
    for (bool open = true; open && !part.b.empty(); part.request.Clear()) {
      take_chunk(part.b, *part.request.mutable_b());
      take_chunk(part.guess, *part.request.mutable_guess());
      grpc::WriteOptions options;
      if (part.last && part.b.empty()) options.set_last_message();
      open = stream->Write(part.request, options);
    }
    v1::SolveReport report;
    for (v1::SolveReply reply; !part.x.empty(); put_chunk(reply.x(), part.x)) {
      if (!stream->Read(&reply)) call.fail(stream->Finish());
      if (reply.has_residuals()) plan.notify(reply.residuals());
      if (reply.has_report()) report.Swap(reply.mutable_report());
    }
    return report;
  });
  call.check(stream->Finish());
  return whole;
}

void Rpc::row_sums(const std::string& session, std::span<std::byte> sums, const Control& control) const {
  Call call(*channel_, control);
  v1::RowSumsRequest request;
  request.set_session(session);
  const auto stream = channel_->stub->RowSums(call.context(), request);
  v1::RowSumsReply reply;
  for (auto rest = sums; !rest.empty(); put_chunk(reply.sums(), rest)) {
    if (!stream->Read(&reply)) call.fail(stream->Finish());
  }
  call.check(stream->Finish());
}

v1::SessionInfo Rpc::describe(const v1::DescribeRequest& request, const Control& control) const {
  return Call(*channel_, control).unary(&v1::Solver::Stub::Describe, request);
}

v1::ListReply Rpc::list() const {
  return Call(*channel_, {}).unary(&v1::Solver::Stub::List);
}

void Rpc::drop(const std::string& session) const {
  v1::DropRequest request;
  request.set_session(session);
  Call(*channel_, {}).unary(&v1::Solver::Stub::Drop, request);
}

v1::StatusReply Rpc::status() const {
  try {
    return Call(*channel_, {.deadline = std::chrono::steady_clock::now() + kStatusTimeout})
        .unary(&v1::Solver::Stub::Status);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::deadline_exceeded) throw;
    throw Error(ErrorCode::unavailable, fmt::format("the daemon at {} has not answered in {} seconds",
                                                    channel_->address, kStatusTimeout.count()));
  }
}

void Rpc::stop() const {
  Call(*channel_, {}).unary(&v1::Solver::Stub::Stop);
}

}  // namespace warmsolve::detail
