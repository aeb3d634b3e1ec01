/* Monitors run after the solve, on the norms that the daemon recorded. Only the last iterate exists. */

#include "plugin.h"

typedef void (*AnyFunction)(void);

/* PETSc's monitors that read the iterate. */
static PetscBool needs_iterate(AnyFunction monitor) {
  const AnyFunction known[] = {(AnyFunction)KSPMonitorTrueResidual, (AnyFunction)KSPMonitorTrueResidualMax,
                               (AnyFunction)KSPMonitorResidualRange, (AnyFunction)KSPMonitorError,
                               (AnyFunction)KSPMonitorSolution};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(known); ++i) {
    if (monitor == known[i]) return PETSC_TRUE;
  }
  return PETSC_FALSE;
}

static PetscErrorCode show(KSP ksp, PetscReal norm) {
  PetscFunctionBegin;
  ksp->rnorm = norm;
  PetscCall(KSPLogResidualHistory(ksp, norm));
  for (PetscInt i = 0; i < ksp->numbermonitors; ++i) {
    if (ksp->reason == KSP_CONVERGED_ITERATING && needs_iterate((AnyFunction)ksp->monitor[i])) continue;
    PetscCall(ksp->monitor[i](ksp, ksp->its, norm, ksp->monitorcontext[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode replay_norms(KSP ksp, const double* norms, PetscInt count) {
  const KSPConvergedReason reason = ksp->reason;
  const PetscInt iterations = ksp->its;
  const PetscReal last_norm = ksp->rnorm;
  const PetscMPIInt earlier = (PetscMPIInt)PetscMin(count, iterations);
  double* own; /* A monitor may solve too, which would overwrite the report's. */
  PetscFunctionBegin;
  PetscCall(PetscMalloc1(earlier, &own));
  if (plugin_of(ksp)->rank == 0) PetscCall(PetscArraycpy(own, norms, earlier));
  PetscCallMPI(MPI_Bcast(own, earlier, MPI_DOUBLE, 0, comm_of(ksp)));
  ksp->rnorm0 = earlier > 0 ? (PetscReal)own[0] : last_norm;
  ksp->reason = KSP_CONVERGED_ITERATING;
  for (ksp->its = 0; ksp->its < earlier; ++ksp->its) PetscCall(show(ksp, (PetscReal)own[ksp->its]));
  PetscCall(PetscFree(own));
  ksp->reason = reason;
  ksp->its = iterations;
  PetscCall(show(ksp, last_norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode build_solution(KSP ksp, Vec target, Vec* solution) {
  PetscFunctionBegin;
  PetscCheck(
      ksp->reason != KSP_CONVERGED_ITERATING, comm_of(ksp), PETSC_ERR_SUP,
      "warmsolve keeps no iterate but the last, so a monitor cannot build the solution or the residual "
      "before KSPGetConvergedReason() gives a reason");
  if (target != NULL) PetscCall(VecCopy(ksp->vec_sol, target));
  if (solution != NULL) *solution = target != NULL ? target : ksp->vec_sol;
  PetscFunctionReturn(PETSC_SUCCESS);
}
