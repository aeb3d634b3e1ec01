// The unknowns at each node are the velocity (u, v), the vorticity w and the temperature t:
//   -Δu - w_y = 0,   -Δv + w_x = 0,   -Δw + u·∇w - t_x = 0,   -Δt + u·∇t = 0,
// each times h². The lid slides, the left wall is at t = 0, the right at t = 1, and the others are insulated.
// Newton's method starts from rest with t = x, where all that is left of advection is u t_x.

#include <vector>

#include "client/cli/problems/problems.hpp"
#include "client/cli/problems/row_builder.hpp"

namespace warmsolve::problems {
namespace {

// The places of a node's unknowns.
constexpr int kU = 0;
constexpr int kV = 1;
constexpr int kVorticity = 2;
constexpr int kTemperature = 3;
constexpr int kFields = 4;

class Cavity {
 public:
  explicit Cavity(std::int64_t n)
      : n_(n), h_(1 / static_cast<double>(n - 1)), north_(kFields * n), rows_(kFields * n * n, 7) {}

  Problem build() && {
    for (std::int64_t y = 0; y < n_; ++y) {
      for (std::int64_t x = 0; x < n_; ++x) {
        const std::int64_t node = y * north_ + x * kEast;
        if (x == 0 || x == n_ - 1) {
          side_wall(node, x == 0 ? 1 : -1);
        } else if (y == 0 || y == n_ - 1) {
          floor_or_lid(node, y == 0 ? 1 : -1);
        } else {
          interior(node);
        }
      }
    }
    return {std::move(rows_).finish(), io::DenseBlock{std::ssize(rhs_), 1, std::move(rhs_)}};
  }

 private:
  static constexpr std::int64_t kEast = kFields;

  void end_row(double rhs = 0) {
    rows_.end_row();
    rhs_.push_back(rhs);
  }

  void fix(std::int64_t unknown, double change = 0) {
    rows_.add(unknown, 1);
    end_row(change);
  }

  /// weight times (the value at `ahead` less the value at `behind`).
  void difference(std::int64_t ahead, std::int64_t behind, double weight) {
    rows_.add(ahead, weight);
    rows_.add(behind, -weight);
  }

  void diffusion(std::int64_t unknown) {
    rows_.add(unknown, 4);
    for (const std::int64_t step : {kEast, -kEast, north_, -north_}) rows_.add(unknown + step, -1);
  }

  void interior(std::int64_t node) {
    diffusion(node + kU);
    difference(node + north_ + kVorticity, node - north_ + kVorticity, -h_ / 2);
    end_row();
    diffusion(node + kV);
    difference(node + kEast + kVorticity, node - kEast + kVorticity, h_ / 2);
    end_row();
    diffusion(node + kVorticity);
    difference(node + kEast + kTemperature, node - kEast + kTemperature, -h_ / 2);
    end_row(h_ * h_);
    diffusion(node + kTemperature);
    rows_.add(node + kU, h_ * h_);
    end_row();
  }

  /// w = v_x. `inward` is the sign of the step into the cavity.
  void side_wall(std::int64_t node, int inward) {
    fix(node + kU);
    fix(node + kV);
    difference(node + inward * kEast + kV, node + kV, -inward / h_);
    fix(node + kVorticity);
    fix(node + kTemperature);
  }

  /// w = -u_y, and t_y = 0.
  void floor_or_lid(std::int64_t node, int inward) {
    const double lid_speed = 1 / static_cast<double>(n_ * n_);
    fix(node + kU, inward < 0 ? lid_speed : 0);
    fix(node + kV);
    difference(node + inward * north_ + kU, node + kU, inward / h_);
    fix(node + kVorticity);
    difference(node + kTemperature, node + inward * north_ + kTemperature, 1);
    end_row();
  }

  std::int64_t n_;
  double h_;
  std::int64_t north_;
  RowBuilder rows_;
  std::vector<double> rhs_;
};

}  // namespace

Problem cavity(std::int64_t n) {
  return Cavity(n).build();
}

}  // namespace warmsolve::problems
