#include "client/cli/inputs.hpp"

#include <array>
#include <utility>

namespace warmsolve::cli {
namespace {

constexpr std::int64_t kMostAxes = 3;

SystemView view_of(const io::SparseMatrix& matrix) {
  constexpr std::array kLayouts{v1::LAYOUT_CSR, v1::LAYOUT_CSC, v1::LAYOUT_COO};
  return view_matrix(kLayouts.at(static_cast<std::size_t>(matrix.layout)), matrix.rows, matrix.columns,
                     matrix.row_indices, matrix.column_indices, matrix.values);
}

io::SystemFile read_square_system(const std::string& path) {
  Activity reading("reading " + path);
  io::SystemFile file = io::read_system(path, reading.progress());
  if (file.matrix.rows != file.matrix.columns) {
    throw io::Error(path, "the matrix is {} x {}, not square", file.matrix.rows, file.matrix.columns);
  }
  return file;
}

void check_coordinates(const VectorFile& coordinates, std::int64_t unknowns) {
  const io::DenseBlock& block = coordinates.block;
  if (block.columns > kMostAxes || unknowns % block.rows != 0) {
    throw io::Error(coordinates.path,
                    "{} x {} coordinates do not fit {} unknowns: expected one row a node, with 1 to {} axes "
                    "and as many unknowns at each node",
                    block.rows, block.columns, unknowns, kMostAxes);
  }
}

}  // namespace

void VectorFile::fit(std::int64_t rows) {
  if (block.rows == 1 && block.columns == rows) std::swap(block.rows, block.columns);
  if (block.rows != rows) {
    throw io::Error(path, "this is {} x {}, but the matrix has {} rows{}", block.rows, block.columns, rows,
                    block.columns == rows ? "; each vector must be a column" : "");
  }
}

std::optional<VectorFile> read_vectors(const std::optional<std::string>& path) {
  if (!path) return std::nullopt;
  Activity reading("reading " + *path);
  VectorFile file{*path, io::read_block(*path, reading.progress())};
  if (file.block.values.empty()) throw io::Error(*path, "the file holds no values");
  return file;
}

SystemArgument::SystemArgument(const Arguments& arguments) : text_(arguments.system) {
  if (arguments.nullspace && !std::filesystem::exists(*arguments.nullspace)) {
    throw io::Error("--nullspace", "{} is neither one of its keywords nor a file",
                    in_quotes(*arguments.nullspace));
  }
  if (text_.starts_with('@')) {
    for (const auto& [flag, path] : {std::pair{"--coordinates", arguments.coordinates},
                                     std::pair{"--near-nullspace", arguments.near_nullspace},
                                     std::pair{"--nullspace", arguments.nullspace}}) {
      if (path) throw io::Error(flag, "this file travels with the matrix, so give it to warmsolve upload");
    }
    return;
  }
  coordinates_ = read_vectors(arguments.coordinates);
  near_nullspace_ = read_vectors(arguments.near_nullspace);
  nullspace_ = read_vectors(arguments.nullspace);
  const std::int64_t rows = file_.emplace(read_square_system(text_)).matrix.rows;
  if (coordinates_) check_coordinates(*coordinates_, rows);
  if (near_nullspace_) near_nullspace_->fit(rows);
  if (nullspace_) nullspace_->fit(rows);
}

std::optional<VectorFile> SystemArgument::take_rhs() {
  if (!file_ || !file_->rhs) return std::nullopt;
  return VectorFile{"the right-hand side in " + text_, std::move(*file_->rhs)};
}

template <class Send>
Session SystemArgument::send(Send send_view) const {
  if (!file_) throw io::Error(text_, "expected a file; write ./{} for a file of this name", text_);
  SystemView view = view_of(file_->matrix);
  if (coordinates_) {
    view.coordinates = coordinates_->block.values;
    view.axes = static_cast<int>(coordinates_->block.columns);
  }
  if (near_nullspace_) view.near_nullspace = near_nullspace_->block.values;
  if (nullspace_) view.nullspace = nullspace_->block.values;
  try {
    return send_view(view);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", text_, error.what()));
  }
}

Session SystemArgument::open(const Client& client, const Control& control) && {
  if (!is_file()) return client.open(text_);
  Session session = send([&](const SystemView& view) { return client.find_or_upload(view, control); });
  file_.reset();
  return session;
}

Session SystemArgument::upload(const Client& client, const UploadSettings& settings) const {
  return send([&](const SystemView& view) { return client.upload(view, settings); });
}

Client connect(const Arguments& arguments) {
  const Activity connecting("waiting for the daemon");
  return Client({.address = arguments.server});
}

}  // namespace warmsolve::cli
