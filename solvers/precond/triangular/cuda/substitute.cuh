#pragma once

// CUDA's substitution, in one kernel without barriers. A block takes a part, and its warps take the part's
// strands in turn. A value is its own flag: a lane reads it until it is no longer all ones, from shared
// memory if it is the part's own. A warp has loaded its next strand by the time that one's level comes.

#include "solvers/precond/triangular/triangle.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// A value as words that are each written whole.
template <class Stored>
struct Posting {
  using Word = std::conditional_t<sizeof(Stored) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int kWords = sizeof(Stored) / sizeof(Word);
  Word words[kWords];

  __device__ static Posting absent() {
    Posting posting;
    for (Word& word : posting.words) word = ~Word{0};
    return posting;
  }
  __device__ bool is_absent() const { return words[0] == ~Word{0} || words[kWords - 1] == ~Word{0}; }
  __device__ void read(const Stored* from) {
    for (int k = 0; k < kWords; ++k) words[k] = reinterpret_cast<const volatile Word*>(from)[k];
  }
  __device__ void post(Stored* to) const {
    for (int k = 0; k < kWords; ++k) reinterpret_cast<volatile Word*>(to)[k] = unlike_empty(words[k]);
  }
};

/// One lane's share of up to kStrandSteps steps of a strand.
template <class Stored>
struct Stretch {
  Index positions[kStrandSteps];
  Stored values[kStrandSteps];
  Index unknown;  ///< Negative unless this lane finishes a row here.
  Stored weight;

  __device__ void load(const TriangleView<Stored>& t, const Strand& strand, Index step, int lane) {
    const bool used = lane < strand.lanes();
#pragma unroll
    for (int k = 0; k < kStrandSteps; ++k) {
      const bool holds = used && step + k < strand.steps;
      const Index e = strand.first_entry + (step + k) * strand.lanes() + lane;
      positions[k] = holds ? t.positions[e] : t.rows;
      values[k] = holds ? t.values[e] : 0;
    }
    const bool finishes =
        used && step + kStrandSteps >= strand.steps && (lane & ((1 << strand.lane_bits) - 1)) == 0;
    const Index p = strand.first_position + (lane >> strand.lane_bits);
    unknown = finishes ? t.unknowns[p] : -1;
    weight = finishes && t.weights != nullptr ? t.weights[p] : 1;
  }
};

template <class Stored>
__global__ void __launch_bounds__(kLargeBlock)
    substitute_kernel(const int* gate, TriangleView<Stored> t, const Stored* f, Stored* x) {
  extern __shared__ __align__(16) std::byte part_bytes[];
  auto* own = reinterpret_cast<Stored*>(part_bytes);
  allow_next_kernel();
  for (Index k = threadIdx.x; k < t.part_rows; k += blockDim.x)
    own[k] = recast<Stored>(Posting<Stored>::absent());
  await_previous_kernel();
  if (read_gate(gate) != 0) return;

  const Index part = take_ticket(t.ticket);
  const Index first_own = part * t.part_rows;
  const int lane = threadIdx.x % kWarp;
  const int warps = blockDim.x / kWarp;
  const Index end = t.first_strands[part + 1];
  Index s = __shfl_sync(kAllLanes, t.first_strands[part] + threadIdx.x / kWarp, 0);
  const auto load_strand = [&](Index which) {
    return recast<Strand>(which < end ? reinterpret_cast<const int4*>(t.strands)[which] : int4{});
  };
  Strand strand = load_strand(s);
  Strand following = load_strand(s + warps);
  Stretch<Stored> ahead;
  ahead.load(t, strand, 0, lane);

  Stored sum = 0;
  for (Index step = 0; s < end;) {
    const Stretch<Stored> now = ahead;
    const Stored given = now.unknown >= 0 ? f[now.unknown] : 0;
    const Stored* sources[kStrandSteps];
    Posting<Stored> needed[kStrandSteps];
#pragma unroll
    for (int k = 0; k < kStrandSteps; ++k) {
      const Index p = now.positions[k];
      sources[k] = p >= first_own ? own + (p - first_own) : t.solved + p;
      needed[k] = {};
      if (p != t.rows) needed[k].read(sources[k]);
    }

    const Index position = strand.first_position + (lane >> strand.lane_bits);
    const int row_lanes = 1 << strand.lane_bits;
    step += kStrandSteps;
    const bool ends = step >= strand.steps;
    if (ends) {
      s += warps;
      step = 0;
      strand = following;
      following = load_strand(s + warps);
    }
    ahead.load(t, strand, step, lane);

    sum += now.weight * given;
    for (unsigned spins = 1;; ++spins) {
      bool waiting = false;
#pragma unroll
      for (int k = 0; k < kStrandSteps; ++k) {
        if (!needed[k].is_absent()) continue;
        waiting = true;
        needed[k].read(sources[k]);
      }
      if (!__any_sync(kAllLanes, waiting)) break;
      // Warps that poll shared memory hardly stall, and can keep the one they wait for from ever being
      // issued.
      if (spins % 1024 == 0) __nanosleep(100);
    }
#pragma unroll
    for (int k = 0; k < kStrandSteps; ++k) sum -= now.values[k] * recast<Stored>(needed[k]);
    if (!ends) continue;
    for (int distance = row_lanes >> 1; distance > 0; distance >>= 1) sum += exchange_lanes(sum, distance);
    if (now.unknown >= 0) {
      const auto result = recast<Posting<Stored>>(sum);
      result.post(own + (position - first_own));
      result.post(t.solved + position);
      x[now.unknown] = sum;
    }
    sum = 0;
  }
}

template <class Stored>
void substitute(Queue& queue, const Sweep<Stored>& sweep, const Stored* f, Stored* x) {
  const Triangle<Stored>& triangle = sweep.triangle;
  constexpr int kBytes = sizeof(Stored);
  static PerGpu allowed;
  allowed.get(queue, [&] {
    const int most = long_part_rows<Stored>(queue) * kBytes;
    check(cudaFuncSetAttribute(substitute_kernel<Stored>, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
          "giving a sweep its shared memory");
    return most;
  });
  // In a chain, warps that wait for their turn take issue slots from the one that has it.
  const bool chain =
      triangle.part_rows > kPartRows<Stored> || is_thin(triangle.rows, triangle.strands.size());
  const int threads = chain ? kLargeBlock / 2 : kPartRows<Stored> / 8;
  launch<substitute_kernel<Stored>>(
      queue, {divide_up(triangle.rows, triangle.part_rows), threads, triangle.part_rows * kBytes},
      queue.gate(), sweep.view(), f, x);
}

template <class Stored>
__device__ void clear_position(const TriangleView<Stored>& triangle, Index position) {
  triangle.solved[position] = recast<Stored>(Posting<Stored>::absent());
  if (position == 0) *triangle.ticket = 0;
}

/// Roughly, in units of the time that the rest of an iteration takes.
inline double relative_sweep_time(const Csr& matrix, Index depth) {
  const double rest_us = 10 + (10.0 * matrix.entries() + 120.0 * matrix.rows) / 4e6;
  const double chain_us = 0.1 * depth + 0.9 * std::min(depth, divide_up(matrix.rows, kPartRows<Scalar>));
  return 0.5 + chain_us / rest_us;
}

}  // namespace warmsolve::solvers::WS_FIELD
