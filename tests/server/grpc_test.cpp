// The daemon as a stock gRPC stub sees it.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <csignal>
#include <cstring>

#include "tests/support/served.hpp"
#include "warmsolve/v1/warmsolve.grpc.pb.h"

namespace warmsolve::testing {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kServing = "\x08\x01";
constexpr std::string_view kNotServing = "\x08\x02";

MATCHER_P2(IsStatus, code, text, "") {
  *result_listener << arg.error_code() << ": " << arg.error_message();
  return arg.error_code() == code && arg.error_message().find(text) != std::string::npos;
}

std::string raw(const std::vector<double>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)};
}

v1::UploadRequest header_only(std::int64_t rows, std::int64_t entries) {
  v1::UploadRequest request;
  v1::Shape& shape = *request.mutable_header()->mutable_shape();
  shape.set_rows(rows);
  shape.set_columns(rows);
  shape.set_entries(entries);
  return request;
}

class Grpc : public ServiceTest {
 protected:
  std::shared_ptr<grpc::Channel> channel() {
    return grpc::CreateChannel(daemon().address(), grpc::InsecureChannelCredentials());
  }

  grpc::Status upload(const v1::UploadRequest& request) {
    grpc::ClientContext context;
    v1::SessionInfo info;
    v1::Solver::Stub stub(channel());
    const auto stream = stub.Upload(&context, &info);
    stream->WriteLast(request, {});
    return stream->Finish();
  }

  grpc::Status solve(const v1::SolveRequest& request, v1::SolveReply& reply) {
    grpc::ClientContext context;
    return v1::Solver::Stub(channel()).Solve(&context, request, &reply);
  }

  /// One encoded message each way, for the standard services, whose schemas are not installed.
  std::string call(const std::string& method, const std::string& message) {
    const grpc::Slice slice(message);
    const grpc::ByteBuffer request(&slice, 1);
    grpc::ByteBuffer reply;
    grpc::ClientContext context;
    grpc::GenericStub stub(channel());
    // Not by callback: ThreadSanitizer cannot see how an uninstrumented gRPC hands one to its own thread.
    grpc::CompletionQueue queue;
    grpc::Status status;
    const auto reader = stub.PrepareUnaryCall(&context, method, request, &queue);
    reader->StartCall();
    reader->Finish(&reply, &status, &status);
    void* tag = nullptr;
    bool ended = false;
    queue.Next(&tag, &ended);
    grpc::Slice whole;
    if (!status.ok() || !reply.DumpToSingleSlice(&whole).ok()) return "failed";
    return {whole.begin(), whole.end()};
  }

  std::string health() { return call("/grpc.health.v1.Health/Check", ""); }
};

TEST_P(Grpc, SolvesInOneUnaryCall) {
  start();
  client().upload(tridiagonal(10).view(), {.name = "a"});
  v1::SolveRequest request;
  request.set_session("@a");
  request.set_b(raw(ends(10)));
  v1::SolveReply reply;
  ASSERT_THAT(solve(request, reply), IsStatus(grpc::OK, ""));
  EXPECT_TRUE(reply.report().converged());
  EXPECT_EQ(reply.report().transfers().path(), v1::PATH_UNARY);
  std::vector<double> x(10);
  ASSERT_EQ(reply.x().size(), 80);
  std::memcpy(x.data(), reply.x().data(), 80);
  EXPECT_THAT(x, all_near(1));

  request.set_guess("short");
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "guess has 5 bytes"));
  request.set_columns(2);
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "b has 80 bytes"));
  request.set_columns((std::int64_t{1} << 61) + 1);
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "columns"));
  request.set_session("@b");
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::NOT_FOUND, "@b"));
}

TEST_P(Grpc, MultipliesInOneUnaryCallThatItsReplyFits) {
  start();
  constexpr int kRows = 200;
  client().upload(view_dense(kRows, 1, distinct_numbers(kRows)), {.name = "a"});
  v1::SolveRequest request;
  request.set_session("@a");
  request.set_b(raw({3}));
  v1::SolveReply reply;
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "200 x 1, not square"));
  request.set_multiply(true);
  ASSERT_THAT(solve(request, reply), IsStatus(grpc::OK, ""));
  EXPECT_EQ(reply.x(), raw(distinct_numbers(kRows, 3)));

  request.set_columns(50'000);
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "b has 8 bytes"));
  request.set_b(raw(std::vector<double>(50'000)));
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::RESOURCE_EXHAUSTED, "too many for one message"));
}

TEST_P(Grpc, UpdatesASessionBetweenTwoSolvesOfOneOpenStream) {
  start();
  v1::Solver::Stub stub(channel());
  v1::SolveRequest request;
  request.set_session(client().upload(tridiagonal(2, 0).view()).id());
  request.set_b(raw({8, 8}));
  grpc::ClientContext solving;
  const auto solves = stub.SolveStream(&solving);
  const auto solve = [&] {
    v1::SolveReply reply;
    std::vector<double> x(2);
    if (solves->Write(request) && solves->Read(&reply)) reply.x().copy(reinterpret_cast<char*>(x.data()), 16);
    return x;
  };
  const auto update = [&](const std::vector<double>& values, v1::Setup setup = v1::SETUP_AUTO) {
    grpc::ClientContext context;
    v1::UpdateReport report;
    v1::UpdateRequest message;
    message.mutable_header()->set_session(request.session());
    message.mutable_header()->set_entries(2);
    message.mutable_header()->set_setup(setup);
    message.set_values(raw(values));
    const auto stream = stub.Update(&context, &report);
    stream->WriteLast(message, {});
    return stream->Finish();
  };
  EXPECT_THAT(solve(), all_near(4));
  EXPECT_THAT(update({4}), IsStatus(grpc::INVALID_ARGUMENT, "values has 8 bytes, but 16"));
  EXPECT_THAT(update({4, 4}, static_cast<v1::Setup>(9)), IsStatus(grpc::INVALID_ARGUMENT, "unknown setup 9"));
  EXPECT_THAT(solve(), all_near(4));
  EXPECT_THAT(update({4, 4}), IsStatus(grpc::OK, ""));
  EXPECT_THAT(solve(), all_near(2));
  solves->WritesDone();
  EXPECT_THAT(solves->Finish(), IsStatus(grpc::OK, ""));
}

TEST_P(Grpc, StopsAUnarySolveAtItsDeadline) {
  start();
  const Session session = upload_endless(client());
  v1::SolveRequest request;
  request.set_session(session.id());
  request.set_b(raw(endless_rhs(session)));
  *request.mutable_options() = endless_options();
  v1::SolveReply reply;
  grpc::ClientContext context;
  const auto deadline = std::chrono::system_clock::now() + std::chrono::milliseconds(500);
  context.set_deadline(deadline);
  EXPECT_FALSE(v1::Solver::Stub(channel()).Solve(&context, request, &reply).ok());
  ASSERT_TRUE(eventually([&] { return session.describe().requests() == 0; }));
  const std::chrono::duration<double, std::milli> delay = std::chrono::system_clock::now() - deadline;
  EXPECT_THAT(delay.count(), ::testing::AllOf(::testing::Gt(-5), ::testing::Lt(kPromptMs)));
}

TEST_P(Grpc, RefusesBadUploadHeaders) {
  start();
  EXPECT_THAT(upload({}), IsStatus(grpc::INVALID_ARGUMENT, "header"));
  EXPECT_THAT(upload(header_only(10, (std::int64_t{1} << 31) + 5)).error_message(), HasSubstr("2147483653"));
  EXPECT_THAT(upload(header_only(-1, 0)), IsStatus(grpc::INVALID_ARGUMENT, "-1"));

  v1::UploadRequest request = header_only(1, 1);
  request.set_values(raw({1, 2}));
  EXPECT_THAT(upload(request), IsStatus(grpc::INVALID_ARGUMENT, "values has more than the 8 bytes"));
  request.mutable_header()->set_name("two\nlines");
  EXPECT_THAT(upload(request), IsStatus(grpc::INVALID_ARGUMENT, R"("two\nlines")"));
  request.mutable_header()->mutable_defaults()->set_rtol(-1);
  EXPECT_THAT(upload(request), IsStatus(grpc::INVALID_ARGUMENT, "option rtol"));
  request.mutable_header()->set_nullspace_vectors(-1);
  EXPECT_THAT(upload(request), IsStatus(grpc::INVALID_ARGUMENT, "nullspace_vectors"));
  request.mutable_header()->mutable_shape()->set_layout(static_cast<v1::Layout>(7));
  EXPECT_THAT(upload(request), IsStatus(grpc::INVALID_ARGUMENT, "unknown layout 7"));
  expect_still_solves(client());
}

TEST_P(Grpc, TakesMemoryOnlyForTheBytesThatHaveArrived) {
  start({"--host-memory-limit", "2GiB"});
  grpc::ClientContext context;
  v1::SessionInfo info;
  v1::Solver::Stub stub(channel());
  const auto stream = stub.Upload(&context, &info);
  v1::UploadRequest request = header_only(1000, 100'000'000);
  request.set_values(raw({1, 2, 3}));
  stream->Write(request);
  EXPECT_TRUE(eventually([&] { return client().status().host_memory_used() == 24; }));
  stream->WritesDone();
  EXPECT_THAT(stream->Finish(), IsStatus(grpc::INVALID_ARGUMENT, "has 0 bytes"));
  EXPECT_EQ(client().status().host_memory_used(), 0);
}

TEST_P(Grpc, DescribesItselfByReflection) {
  start();
  const std::string service = v1::Solver::service_full_name();
  const std::string file_containing_symbol = std::string{'\x22', static_cast<char>(service.size())} + service;
  EXPECT_THAT(call("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", file_containing_symbol),
              HasSubstr("SolveStream"));
}

TEST_P(Grpc, TurnsUnhealthyAndRefusesNewWorkWhileItDrains) {
  start();
  EXPECT_EQ(health(), kServing);
  EndlessSolve running(upload_endless(client()));
  daemon().process().signal(SIGTERM);
  EXPECT_TRUE(eventually([&] { return health() == kNotServing; }));
  EXPECT_THAT(upload(header_only(1, 1)), IsStatus(grpc::UNAVAILABLE, "shutting down"));
  EXPECT_TRUE(running.running());
  running.cancel();
  EXPECT_EQ(daemon().process().wait(), 0);
}

TEST_P(Grpc, ChecksScalarTypesAndRefusesAMonitorThatItCannotFeed) {
  start();
  v1::UploadRequest unknown = header_only(1, 1);
  unknown.mutable_header()->mutable_shape()->set_scalar_type(static_cast<v1::ScalarType>(4));
  EXPECT_THAT(upload(unknown), IsStatus(grpc::INVALID_ARGUMENT, "unknown scalar type 4"));

  const std::vector<int> zero{0};
  const std::vector<std::complex<double>> two_i{{0, 2}};
  v1::SolveRequest request;
  request.set_session(client().upload(view_matrix(v1::LAYOUT_COO, 1, 1, zero, zero, two_i)).id());
  request.set_b(raw({4}));
  v1::SolveReply reply;
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "1 x 1 complex128 numbers need 16"));
  request.set_b(raw({4, 0}));
  ASSERT_TRUE(solve(request, reply).ok());
  std::complex<double> x;
  ASSERT_EQ(reply.x().size(), sizeof(x));
  std::ranges::copy(reply.x(), reinterpret_cast<char*>(&x));
  EXPECT_LT(std::abs(x - std::complex<double>(0, -2)), 1e-12);

  request.set_monitor(true);
  EXPECT_THAT(solve(request, reply), IsStatus(grpc::INVALID_ARGUMENT, "SolveStream"));
}

INSTANTIATE_TEST_SUITE_P(Devices, Grpc, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
