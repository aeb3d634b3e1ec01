#include "server/lifecycle.hpp"

#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <new>

#include "solvers/error.hpp"

namespace warmsolve::server {

Descriptor make_event() {
  Descriptor event(eventfd(0, EFD_CLOEXEC));
  if (!event) throw_errno(ErrorCode::out_of_resources, "eventfd");
  return event;
}

void Lifecycle::drain() {
  if (!draining_.exchange(true)) eventfd_write(drain_event_.get(), 1);
}

void Lifecycle::abort() {
  drain();
  aborting_ = true;
}

void Lifecycle::lose_device(std::string_view cause) {
  if (!device_lost_.exchange(true)) spdlog::critical("the device is lost: {}", cause);
  abort();
}

void Lifecycle::check_serving() const {
  if (!draining_) return;
  throw Error(ErrorCode::unavailable,
              device_lost_ ? "the daemon has lost its device" : "the daemon is shutting down");
}

Error current_error(Lifecycle& lifecycle) {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const solvers::Error& error) {
    switch (error.fault()) {
      case solvers::Fault::invalid_input:
        return {ErrorCode::invalid_input, error.what()};
      case solvers::Fault::unsuitable:
        return {ErrorCode::unsuitable, error.what()};
      case solvers::Fault::out_of_memory:
      case solvers::Fault::too_large:
        return {ErrorCode::out_of_resources, error.what()};
      case solvers::Fault::device_failed:
        break;
    }
    lifecycle.lose_device(error.what());
    return {ErrorCode::unavailable, error.what()};
  } catch (const std::bad_alloc&) {
    return {ErrorCode::out_of_resources, "the daemon's host is out of memory"};
  } catch (const std::exception& error) {
    spdlog::error("a request failed unexpectedly: {}", in_quotes(error.what()));
    return {ErrorCode::internal, error.what()};
  }
}

}  // namespace warmsolve::server
