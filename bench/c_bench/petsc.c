/* Through KSPSolve() on one rank. WORK is the plug-in's file. */

#include <petscksp.h>

#include "bench/c_bench/harness.h"

static KSP ksp;
static Vec b, x;

static void solve(void) {
  PetscCallAbort(PETSC_COMM_SELF, KSPSolve(ksp, b, x));
}

int main(int argc, char** argv) {
  const Run run = read_run(argc, argv);
  if (PetscDefined(USE_COMPLEX) || sizeof(PetscScalar) != sizeof(double) ||
      sizeof(PetscInt) != sizeof(int32_t))
    fail("this needs a real PETSc in double precision, with 32-bit indices");
  const PetscInt rows = (PetscInt)run.rows;
  Mat matrix;
  const PetscScalar* solution;
  PetscCall(PetscOptionsSetValue(NULL, "-dll_append", run.work));
  PetscCall(PetscOptionsSetValue(NULL, "-ksp_warmsolve_server", run.address));
  PetscCall(PetscInitializeNoArguments());
  PetscCall(PetscOptionsInsertString(NULL, "-ksp_type warmsolve -ksp_rtol 1e-8"));
  PetscCall(MatCreateSeqAIJWithArrays(PETSC_COMM_SELF, rows, rows, (PetscInt*)run.offsets,
                                      (PetscInt*)run.columns, (PetscScalar*)run.values, &matrix));
  PetscCall(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, rows, (PetscScalar*)run.rhs, &b));
  PetscCall(VecDuplicate(b, &x));
  PetscCall(KSPCreate(PETSC_COMM_SELF, &ksp));
  PetscCall(KSPSetOperators(ksp, matrix, matrix));
  PetscCall(KSPSetFromOptions(ksp));
  /* A sequential vector's array stays where it is. */
  PetscCall(VecGetArrayRead(x, &solution));
  const double* const numbers = (const double*)solution;
  PetscCall(VecRestoreArrayRead(x, &solution));
  time_solves(&run, solve, numbers);
  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&b));
  PetscCall(VecDestroy(&x));
  PetscCall(MatDestroy(&matrix));
  return PetscFinalize();
}
