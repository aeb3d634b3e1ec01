// Files that other programs wrote.

#include "tests/io/fixture.hpp"

namespace warmsolve::io {
namespace {

using ::testing::HasSubstr;

/// PETSc's samples have their scalars in their names.
SystemFile read(const std::string& name) {
  const bool single = name.ends_with("float32");
  PetscScalar scalar = single ? PetscScalar::float32 : PetscScalar::float64;
  if (name.find("complex") != std::string::npos)
    scalar = single ? PetscScalar::complex64 : PetscScalar::complex128;
  return read_system(testing::outside_data() / "formats" / name, {}, scalar);
}

TEST(Collection, EveryFileIsReadOrRefusedForAKnownCause) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  const std::filesystem::path root = testing::outside_data() / "formats";
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    const std::string name = entry.path().lexically_relative(root);
    if (!entry.is_regular_file() || name == "INDEX.tsv") continue;
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const char* expected = "(no error)";
    if (has("no_banner")) expected = ":1: found \"115 115 421\" where a banner";
    EXPECT_THAT(refusal_of([&] { read(name); }), HasSubstr(expected)) << name;
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(Collection, OneMatrixIsTheSameInEverySpelling) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  const Rows expected = rows_of(read("mm/west0067.mtx").matrix);
  EXPECT_EQ(expected.at(0).at(7), -0.8341818);
  for (const std::string name :
       {"upper_case_banner.mtx", "fortran_d_exponents.mtx", "field_double.mtx", "banner_no_field.mtx",
        "west0067_csr.npz", "west0067_csc.npz", "west0067_coo.npz", "west0067_csr_uncompressed.npz",
        "west0067_csr_int64.npz"}) {
    EXPECT_EQ(rows_of(read("made/" + name).matrix), expected) << name;
  }
}

TEST(Collection, ComplexAndSingleFilesKeepTheirKind) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  EXPECT_EQ(imaginary_rows_of(read("mm/array_hermitian.mtx").matrix),
            (Rows{{0, -1, -1}, {1, 0, -1}, {1, 1, 0}}));
  EXPECT_EQ(read("suitesparse/MM_dwg961b.tar.gz").matrix.imaginary.size(), 10591);
  EXPECT_EQ(read("made/west0067_csr_complex.npz").matrix.imaginary.size(), 294);
  const SparseMatrix single = read("made/west0067_csr_float32.npz").matrix;
  EXPECT_TRUE(single.single);
  EXPECT_EQ(rows_of(single).at(0).at(7), -0.8341818F);
}

TEST(Collection, SuiteSparseArchivesGiveTheirSystems) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  const SystemFile bus = read("suitesparse/MM_1138_bus.tar.gz");
  EXPECT_EQ(bus.matrix.values.size(), 4054);
  EXPECT_FALSE(bus.rhs);
  const SystemFile well = read("suitesparse/MM_well1033.tar.gz");
  EXPECT_EQ(well.matrix.columns, 320);
  EXPECT_EQ(well.rhs.value_or(DenseBlock{}).rows, 1033);
}

TEST(Collection, ASuiteSparseMatFileGivesItsSystem) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  const SystemFile sherman = read("suitesparse/sherman1.mat");
  EXPECT_EQ(sherman.matrix.values.size(), 3750);
  EXPECT_EQ(sherman.rhs.value_or(DenseBlock{}).rows, 1000);
}

TEST(Collection, NoOtherScalarOfPetscIsTakenForFloat64) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  for (const auto& entry : std::filesystem::directory_iterator(testing::outside_data() / "formats/petsc")) {
    const std::string name = entry.path().filename();
    const bool other = name.ends_with("float32") || name.find("complex") != std::string::npos;
    EXPECT_THAT(refusal_of([&] { read_system(entry.path()); }),
                HasSubstr(other ? "--petsc-scalar" : "(no error)"))
        << name;
  }
}

TEST(Collection, EveryBuildOfPetscWritesTheSameSystem) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  for (const std::string kind : {"spd-real", "ns-real", "hpd-complex", "nh-complex"}) {
    const SystemFile wide = read("petsc/" + kind + "-int64-float64");
    EXPECT_EQ(wide.matrix.values.size(), 46);
    EXPECT_EQ(wide.rhs.value_or(DenseBlock{}).rows, 12);
    EXPECT_EQ(read("petsc/" + kind + "-int32-float64").matrix, wide.matrix);
    for (const char* build : {"-int32-float32", "-int64-float32"}) {
      const SparseMatrix single = read("petsc/" + kind + build).matrix;
      EXPECT_EQ(single.column_indices, wide.matrix.column_indices);
      EXPECT_THAT(single.values, ::testing::Pointwise(::testing::DoubleNear(1e-5), wide.matrix.values));
      EXPECT_THAT(single.imaginary, ::testing::Pointwise(::testing::DoubleNear(1e-5), wide.matrix.imaginary));
    }
  }
}

}  // namespace
}  // namespace warmsolve::io
