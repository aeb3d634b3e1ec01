#include "tests/direct/fixture.hpp"

#include <cstdlib>
#include <cstring>
#include <random>

#ifdef WARMSOLVE_HAS_CUDSS
#include <cuda_runtime_api.h>
#endif

namespace warmsolve::solvers::direct {
namespace {

/// MUMPS meets an internal error with Fortran's STOP, whose status of 0 would count as a pass.
const int kFailOnStop = [] {
  static const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  return std::atexit([] {
    if (tests.current_test_info() != nullptr) std::_Exit(EXIT_FAILURE);
  });
}();

Number random_number(std::mt19937& random, bool complex) {
  std::uniform_real_distribution<double> uniform(-1, 1);
  return {uniform(random), complex ? uniform(random) : 0};
}

std::vector<double> flatten(const Vector& numbers, bool complex) {
  std::vector<double> flat;
  for (const Number number : numbers) {
    flat.push_back(number.real());
    if (complex) flat.push_back(number.imag());
  }
  return flat;
}

std::vector<double> values_of(const Sample& a) {
  Vector values;
  for (const auto& row : a.rows) {
    for (const auto& entry : row) values.push_back(entry.second);
  }
  return flatten(values, a.complex);
}

Vector remainder(const Sample& a, const Vector& b, const Vector& x) {
  Vector r = a.times(x);
  for (int i = 0; i < a.size(); ++i) r[i] = b[i] - r[i];
  return r;
}

double norm(const Vector& x) {
  double sum = 0;
  for (const Number number : x) sum += std::norm(number);
  return std::sqrt(sum);
}

}  // namespace

Vector Sample::times(const Vector& x) const {
  Vector y(size());
  for (int i = 0; i < size(); ++i) {
    for (const auto& [j, value] : rows[i]) y[i] += value * x[j];
  }
  return y;
}

Vector Sample::consistent_rhs() const {
  std::mt19937 random(7);
  Vector x(size());
  for (Number& number : x) number = random_number(random, complex);
  return times(x);
}

Sample Sample::scaled(double factor) const {
  Sample result = *this;
  for (auto& row : result.rows) {
    for (auto& entry : row) entry.second *= factor;
  }
  return result;
}

Sample dense(const std::vector<std::vector<double>>& rows, Kind kind) {
  Sample a{.rows = decltype(a.rows)(rows.size()), .kind = kind};
  for (int i = 0; i < a.size(); ++i) {
    for (int j = 0; j < a.size(); ++j) {
      if (rows[i][j] != 0) a.rows[i][j] = rows[i][j];
    }
  }
  return a;
}

Sample random_sparse(int size, Kind kind, bool complex, unsigned seed) {
  std::mt19937 random(seed);
  Sample a{.rows = decltype(a.rows)(size), .kind = kind, .complex = complex};
  for (int i = 0; i < size; ++i) {
    for (int k = 0; k < 3; ++k) {
      const int j = static_cast<int>(random() % size);
      const Number value = a.rows[i][j] = random_number(random, complex);
      if (kind != Kind::general) a.rows[j][i] = kind == Kind::symmetric ? value : std::conj(value);
    }
  }
  for (int i = 0; i < size; ++i) {
    Number& diagonal = a.rows[i][i];
    diagonal = random_number(random, complex && (kind == Kind::general || kind == Kind::symmetric));
    if (kind == Kind::definite) diagonal = 1.5 * static_cast<double>(a.rows[i].size());
  }
  return a;
}

Sample laplacian(int side, int dimensions, bool neumann) {
  const int size = static_cast<int>(std::lround(std::pow(side, dimensions)));
  Sample a{.rows = decltype(a.rows)(size), .kind = Kind::definite};
  for (int i = 0; i < size; ++i) {
    for (int stride = 1; stride < size; stride *= side) {
      if (i / stride % side > 0) a.rows[i][i - stride] = -1;
      if (i / stride % side < side - 1) a.rows[i][i + stride] = -1;
    }
    const int neighbours = static_cast<int>(a.rows[i].size());
    a.rows[i][i] = neumann ? neighbours : 2 * dimensions;
  }
  return a;
}

double residual(const Sample& a, const Vector& b, const Vector& x) {
  return norm(remainder(a, b, x)) / norm(b);
}

std::string obstacle(Library library) {
#ifdef WARMSOLVE_HAS_CUDSS
  if (int count = 0; library != Library::host && (cudaGetDeviceCount(&count) != cudaSuccess || count == 0))
    return "there is no GPU";
#endif
  return library != Library::host ? cudss_absence() : "";
}

/// Host memory, or with a stream the GPU's.
class Solver::Place {
 public:
  explicit Place([[maybe_unused]] bool gpu) {
#ifdef WARMSOLVE_HAS_CUDSS
    if (!gpu) return;
    cudaStream_t made = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), cudaSuccess);
    stream.reset(made, cudaStreamDestroy);
    allocate = [made](std::size_t bytes) {
      void* data = nullptr;
      EXPECT_EQ(cudaMallocAsync(&data, bytes, made), cudaSuccess);
      return data;
    };
    release = [made](void* data) { cudaFreeAsync(data, made); };
    copy = [made](void* to, const void* from, std::size_t bytes) {
      EXPECT_EQ(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, made), cudaSuccess);
      EXPECT_EQ(cudaStreamSynchronize(made), cudaSuccess);
    };
#endif
  }

  template <class T>
  std::shared_ptr<void> put(const std::vector<T>& host) {
    std::shared_ptr<void> data(allocate((host.size() + 1) * sizeof(T)), release);
    if (!host.empty()) copy(data.get(), host.data(), host.size() * sizeof(T));
    return data;
  }

  std::shared_ptr<void> stream;
  std::function<void*(std::size_t)> allocate = std::malloc;
  std::function<void(void*)> release = std::free;
  std::function<void(void*, const void*, std::size_t)> copy = std::memcpy;
};

Solver::Solver(const Sample& a, Library library, std::int64_t byte_limit)
    : usage{byte_limit}, a_(a), place_(std::make_unique<Place>(library != Library::host)) {
  std::vector<std::int32_t> offsets{0};
  std::vector<std::int32_t> columns;
  for (const auto& row : a.rows) {
    for (const auto& entry : row) columns.push_back(entry.first);
    offsets.push_back(static_cast<std::int32_t>(columns.size()));
  }
  offsets_ = place_->put(offsets);
  columns_ = place_->put(columns);
  values_ = place_->put(values_of(a));
  Matrix matrix{a.size(),
                offsets.back(),
                static_cast<const std::int32_t*>(offsets_.get()),
                static_cast<const std::int32_t*>(columns_.get()),
                values_.get(),
                a.complex,
                a.kind};

  const auto allocate = [this](std::int64_t bytes) {
    if (bytes > usage.limit - usage.held) throw Error(Fault::out_of_memory, "over the test's limit");
    usage.peak = std::max(usage.peak, usage.held += bytes);
    ++usage.allocations;
    return place_->allocate(bytes);
  };
  const auto release = [this](void* data, std::int64_t bytes) {
    usage.held -= bytes;
    place_->release(data);
  };
  if (library == Library::cudss_general) matrix.kind = Kind::general;
  factors_ = library != Library::host ? analyse_with_cudss(matrix, place_->stream.get(), {allocate, release})
                                      : analyse_on_host(matrix, {allocate, release});
}

Solver::~Solver() = default;

Pivots Solver::factor(const Sample& a) {
  a_ = a;
  values_ = place_->put(values_of(a));
  return factors_->factor(values_.get());
}

Vector Solver::solve(const Vector& b, int refinements) {
  Vector x(b.size());
  const int n = a_.size();
  const int columns = static_cast<int>(b.size()) / n;
  for (int step = 0; step <= refinements; ++step) {
    Vector remainders;
    for (int k = 0; k < columns; ++k) {
      const Vector left = remainder(a_, column_of(b, n, k), column_of(x, n, k));
      remainders.insert(remainders.end(), left.begin(), left.end());
    }
    std::vector<double> flat = flatten(remainders, a_.complex);
    const auto correction = place_->put(std::vector<double>(flat.size(), NAN));
    const auto r = place_->put(flat);
    factors_->solve(r.get(), correction.get(), columns);
    place_->copy(flat.data(), correction.get(), flat.size() * sizeof(double));
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] += a_.complex ? Number(flat[2 * i], flat[2 * i + 1]) : flat[i];
  }
  return x;
}

}  // namespace warmsolve::solvers::direct
