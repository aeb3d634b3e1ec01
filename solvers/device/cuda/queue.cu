#include "solvers/device/cuda/native.cuh"

namespace warmsolve::solvers::cuda {

Queue::Native::Native(Hardware::Native& card) : card(card) {
  constexpr std::size_t kSlotBytes = sizeof(std::uint64_t) * kSlotsOfColumn * kWidestBlock;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  check(cudaEventCreate(&started), "creating an event");
  check(cudaEventCreate(&waited), "creating an event");
  check(cudaHostAlloc(&mailbox, kMailboxBytes, cudaHostAllocMapped), "allocating a mailbox");
  check(cudaMalloc(&slots, kSlotBytes), "allocating reduction slots");
  check(cudaMemsetAsync(slots, 0xff, kSlotBytes, stream), "clearing reduction slots");
}

Queue::Native::~Native() {
  cudaFree(slots);
  cudaFreeHost(mailbox);
  cudaEventDestroy(waited);
  cudaEventDestroy(started);
  cudaStreamDestroy(stream);
}

Queue::Queue(Hardware& hardware) : hardware_(hardware) {
  Hardware::Native& card = hardware.native();
  enter();
  if (const std::lock_guard lock(card.mutex); !card.spare_queues.empty()) {
    native_ = std::move(card.spare_queues.back());
    card.spare_queues.pop_back();
  }
  if (!native_) native_ = std::make_unique<Native>(card);
  mailbox_ = native_->mailbox;
  width_ = Count{card.properties.multiProcessorCount} * card.properties.maxThreadsPerMultiProcessor;
}

Queue::~Queue() {
  retire();
}

void Queue::retire() noexcept {
  if (!native_) return;
  cudaStreamSynchronize(native_->stream);
  const std::lock_guard lock(hardware_.native().mutex);
  hardware_.native().spare_queues.push_back(std::move(native_));
}

void Queue::enter() const noexcept {
  cudaSetDevice(hardware_.native().ordinal);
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
  return memory;
}

void Queue::deallocate(void* memory) noexcept {
  cudaFreeAsync(memory, native().stream);
}

void Queue::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native().stream), "copying");
}

void Queue::wait() {
  if (native().timing) check(cudaEventRecord(native().waited, native().stream), "waiting for the GPU");
  check(cudaStreamSynchronize(native().stream), "waiting for the GPU");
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
