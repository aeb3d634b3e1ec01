#pragma once

#include <cstdint>
#include <memory>

#include "solvers/device/hardware.hpp"
#include "solvers/transfers.hpp"

namespace warmsolve::solvers::WS_DEVICE {

std::unique_ptr<Transfers> make_transfers(Hardware& hardware);

/// Holds a share of a budget for the memory that a subclass allocates. Throws Error if it does not fit.
class BudgetedMemory : public DeviceMemory {
 public:
  BudgetedMemory(Budget& budget, std::size_t size) : budget_(budget), size_(size) {
    budget_.take(static_cast<Count>(size_));
  }
  BudgetedMemory(const BudgetedMemory&) = delete;
  BudgetedMemory& operator=(const BudgetedMemory&) = delete;
  ~BudgetedMemory() override { budget_.give_back(static_cast<Count>(size_)); }

  [[nodiscard]] std::span<std::byte> bytes() const final { return {static_cast<std::byte*>(start_), size_}; }

 protected:
  [[nodiscard]] Error exhausted() const { return budget_.exhausted(static_cast<Count>(size_)); }

  void* start_ = nullptr;

 private:
  Budget& budget_;
  std::size_t size_;
};

}  // namespace warmsolve::solvers::WS_DEVICE
