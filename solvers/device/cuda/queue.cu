#include "solvers/device/clearing.hpp"
#include "solvers/device/cuda/native.cuh"

namespace warmsolve::solvers::cuda {

namespace {

constexpr Count kSlotBytes = sizeof(std::uint64_t) * kSlotsOfColumn * kWidestBlock;

void clear_slots(const Queue::Native& native) {
  check(cudaMemsetAsync(native.slots, 0xff, kSlotBytes, native.stream), "clearing reduction slots");
}

}  // namespace

/// It delegates, so that the destructor undoes a start that fails.
Queue::Native::Native(Hardware::Native& card, bool owns_slots) : Native(card) {
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  check(cudaEventCreate(&started), "creating an event");
  check(cudaEventCreate(&waited), "creating an event");
  check(cudaHostAlloc(&mailbox, kMailboxBytes, cudaHostAllocMapped), "allocating a mailbox");
  if (!owns_slots) return;
  check(cudaMalloc(&slots, kSlotBytes), "allocating reduction slots");
  this->owns_slots = true;
  clear_slots(*this);
}

Queue::Native::~Native() {
  if (owns_slots) cudaFree(slots);
  if (mailbox != nullptr) cudaFreeHost(mailbox);
  if (waited != nullptr) cudaEventDestroy(waited);
  if (started != nullptr) cudaEventDestroy(started);
  if (stream != nullptr) cudaStreamDestroy(stream);
}

Queue::Queue(Hardware& hardware, Budget* budget)
    : hardware_(hardware), budget_(budget != nullptr ? *budget : hardware.budget()) {
  Hardware::Native& card = hardware.native();
  enter();
  if (const std::lock_guard lock(card.mutex); !card.spare_queues.empty()) {
    native_ = std::move(card.spare_queues.front());
    card.spare_queues.pop_front();
  }
  if (!native_) native_ = std::make_unique<Native>(card, false);
  mailbox_ = native_->mailbox;
  width_ = Count{card.properties.multiProcessorCount} * card.properties.maxThreadsPerMultiProcessor;
  shared_bytes_ = static_cast<Count>(card.properties.sharedMemPerBlockOptin);
  if (native_->owns_slots) return;
  try {
    native_->slots = static_cast<std::uint64_t*>(allocate(kSlotBytes));
    clear_slots(*native_);
  } catch (...) {
    retire();
    throw;
  }
}

Queue::~Queue() {
  retire();
}

void Queue::retire() noexcept {
  if (!native_) return;
  if (!native_->owns_slots && native_->slots != nullptr) {
    // Not by release(): a branch's own stream is the one that has used them, and its trunk may have none
    // left.
    cudaFreeAsync(std::exchange(native_->slots, nullptr), native_->stream);
    budget_.give_back(kSlotBytes);
    trunk_->bytes_ -= kSlotBytes;
  }
  cudaStreamSynchronize(native_->stream);
  const std::lock_guard lock(hardware_.native().mutex);
  auto& spares = hardware_.native().spare_queues;
  const auto place = native_->owns_slots ? spares.begin() : spares.end();
  spares.insert(place, std::move(native_));
}

void* Queue::stream() const {
  return native().stream;
}

Speeds Queue::speeds() const {
  return {true, 0.8e-3 * native().card.peak_bandwidth, 2.7e-3};
}

void* Queue::try_allocate(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, native().card.pool, native().stream);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating memory");
  if (clear_allocations) check(cudaMemsetAsync(memory, 0, bytes, native().stream), "clearing memory");
  return memory;
}

void Queue::deallocate(void* memory) noexcept {
  cudaFreeAsync(memory, native().stream);
  native().freed_since_wait = true;
}

void Queue::hand_back_freed() noexcept {
  if (std::exchange(native().freed_since_wait, false)) cudaStreamSynchronize(native().stream);
}

void Queue::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native().stream), "copying");
}

void Queue::wait() {
  if (native().timing) check(cudaEventRecord(native().waited, native().stream), "waiting for the GPU");
  check(cudaStreamSynchronize(native().stream), "waiting for the GPU");
  native().freed_since_wait = false;
}

void Queue::start_clock() {
  native().timing = true;
  check(cudaEventRecord(native().started, native().stream), "starting the event clock");
}

std::optional<double> Queue::stop_clock() {
  native().timing = false;
  float ms = 0;
  check(cudaEventElapsedTime(&ms, native().started, native().waited), "reading the event clock");
  return ms;
}

}  // namespace warmsolve::solvers::cuda
