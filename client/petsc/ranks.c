/* What passes between rank 0 and the others. */

#include "plugin.h"

PetscErrorCode share_status(KSP ksp, int* status) {
  Plugin* self = plugin_of(ksp);
  PetscFunctionBegin;
  PetscCallMPI(MPI_Bcast(status, 1, MPI_INT, 0, comm_of(ksp)));
  if (*status == WARMSOLVE_OK) PetscFunctionReturn(PETSC_SUCCESS);
  if (self->rank == 0) PetscCall(PetscStrncpy(self->message, warmsolve_last_error(), sizeof self->message));
  PetscCallMPI(MPI_Bcast(self->message, sizeof self->message, MPI_CHAR, 0, comm_of(ksp)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode count_rows(KSP ksp) {
  Plugin* self = plugin_of(ksp);
  Mat matrix;
  const PetscInt* ranges;
  PetscFunctionBegin;
  PetscCall(KSPGetOperators(ksp, &matrix, NULL));
  PetscCall(MatGetOwnershipRanges(matrix, &ranges));
  for (PetscMPIInt rank = 0; rank < self->ranks; ++rank) {
    PetscCall(PetscMPIIntCast(ranges[rank], &self->starts[rank]));
    PetscCall(PetscMPIIntCast(ranges[rank + 1] - ranges[rank], &self->counts[rank]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode gather(KSP ksp, const PetscScalar* part, PetscScalar* whole) {
  const Plugin* self = plugin_of(ksp);
  PetscFunctionBegin;
  PetscCall(count_rows(ksp));
  PetscCallMPI(MPI_Gatherv(part, self->counts[self->rank], MPIU_SCALAR, whole, self->counts, self->starts,
                           MPIU_SCALAR, 0, comm_of(ksp)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode scatter(KSP ksp, const PetscScalar* whole, PetscScalar* part) {
  const Plugin* self = plugin_of(ksp);
  PetscFunctionBegin;
  PetscCall(count_rows(ksp));
  PetscCallMPI(MPI_Scatterv(whole, self->counts, self->starts, MPIU_SCALAR, part, self->counts[self->rank],
                            MPIU_SCALAR, 0, comm_of(ksp)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscBool all_finite(const PetscScalar* numbers, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (PetscIsInfOrNanScalar(numbers[i])) return PETSC_FALSE;
  }
  return PETSC_TRUE;
}
