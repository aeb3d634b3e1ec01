#include <algorithm>

#include <filesystem>

#include "solvers/backends.hpp"
#include "solvers/device/cuda/native.cuh"
#include "solvers/text.hpp"

namespace warmsolve::solvers::cuda {
namespace {

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "reading the GPU's properties");
  return value;
}

/// A pool that keeps `reserve` bytes mapped from the start, and what it gains later: mapping memory costs
/// more than a whole multigrid set-up.
cudaMemPool_t make_pool(int ordinal, std::size_t reserve) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating the memory pool");
  std::uint64_t keep = ~std::uint64_t{0};
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep), "creating the memory pool");
  // Otherwise an allocation may wait for another queue's work, to reuse what that one is about to free.
  int no = 0;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &no),
        "creating the memory pool");
  void* memory = nullptr;
  check(cudaMallocFromPoolAsync(&memory, reserve, pool, cudaStreamPerThread), "reserving memory");
  check(cudaFreeAsync(memory, cudaStreamPerThread), "reserving memory");
  check(cudaStreamSynchronize(cudaStreamPerThread), "reserving memory");
  return pool;
}

/// Loading a kernel at its first launch would wait for every running loop. CUDA_MODULE_LOADING=EAGER is no
/// cure: it makes the cuBLAS under cuDSS take seconds to load.
void load_kernels() {
  for (const void* kernel : all_kernels()) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  }
}

}  // namespace

std::vector<const void*>& all_kernels() {
  static std::vector<const void*> kernels;
  return kernels;
}

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Error(status == cudaErrorMemoryAllocation ? Fault::out_of_memory : Fault::device_failed,
              text("CUDA failed while ", action, ": ", cudaGetErrorString(status)));
}

bool gpu_present() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return count > 0;
  // A missing driver and one that is too old give the same error; only the second has this device file.
  return status != cudaErrorNoDevice && std::filesystem::exists("/dev/nvidiactl");
}

Hardware::Hardware(int ordinal, const DeviceOptions& options) : native_(std::make_unique<Native>()) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for a GPU");
  if (ordinal >= count)
    throw Error(Fault::invalid_input, text("there is no cuda:", ordinal, " among ", count, " GPUs"));
  check(cudaSetDevice(ordinal), "opening the GPU");
  check(cudaGetDeviceProperties(&native_->properties, ordinal), "reading the GPU's properties");
  native_->ordinal = ordinal;
  native_->step_from_host = options.step_from_host;
  native_->peak_bandwidth = 2e3 * attribute(cudaDevAttrMemoryClockRate, ordinal) *
                            attribute(cudaDevAttrGlobalMemoryBusWidth, ordinal) / 8;

  load_kernels();

  std::size_t free = 0;
  std::size_t all = 0;
  check(cudaMemGetInfo(&free, &all), "reading the GPU's memory");
  budget_ = std::make_unique<Budget>(options.memory_limit.value_or(static_cast<Count>(free)));
  native_->pool =
      make_pool(ordinal, std::min({free / 16, std::size_t{4} << 30, std::size_t(budget_->limit())}));
  constexpr int kReadyQueues = 8;
  for (int k = 0; k < kReadyQueues; ++k)
    native_->spare_queues.push_back(std::make_unique<Queue::Native>(*native_));
}

Hardware::~Hardware() {
  cudaSetDevice(native_->ordinal);
  native_->spare_queues.clear();
  cudaMemPoolDestroy(native_->pool);
}

DeviceInfo Hardware::info() const {
  return {text("cuda:", native_->ordinal), native_->properties.name, budget_->limit(), budget_->used(),
          native_->peak_bandwidth};
}

void Hardware::register_host_memory(std::span<std::byte> memory) {
  check(cudaSetDevice(native_->ordinal), "selecting the GPU");
  const cudaError_t status = cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable);
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Error(Fault::out_of_memory,
              text("cannot pin ", memory.size(), " bytes of host memory: ", cudaGetErrorString(status)));
}

void Hardware::unregister_host_memory(std::span<std::byte> memory) noexcept {
  cudaSetDevice(native_->ordinal);
  cudaHostUnregister(memory.data());
}

}  // namespace warmsolve::solvers::cuda
