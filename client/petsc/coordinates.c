/* PCSetCoordinates() comes before the PC is taken over, so the user's own PC is made to pass them on. They
 * are kept with it as rigid-body modes. */

#include "plugin.h"

#define HOOK "PCSetCoordinates_C"
#define EARLIER_HOOK "WarmsolveEarlierCoordinates_C"
#define MODES "WarmsolveRigidBodyModes"

typedef PetscErrorCode (*SetCoordinates)(PC pc, PetscInt axes, PetscInt nodes, PetscReal* coordinates);

static PetscErrorCode keep_coordinates(PC pc, PetscInt axes, PetscInt nodes, PetscReal* coordinates) {
  SetCoordinates earlier;
  Vec vector;
  PetscScalar* numbers;
  MatNullSpace modes;
  PetscFunctionBegin;
  PetscCall(PetscObjectQueryFunction((PetscObject)pc, EARLIER_HOOK, &earlier));
  if (earlier != NULL) PetscCall(earlier(pc, axes, nodes, coordinates));
  if (axes != 2 && axes != 3) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecCreate(PetscObjectComm((PetscObject)pc), &vector));
  PetscCall(VecSetSizes(vector, axes * nodes, PETSC_DETERMINE));
  PetscCall(VecSetBlockSize(vector, axes));
  PetscCall(VecSetType(vector, VECSTANDARD));
  PetscCall(VecGetArrayWrite(vector, &numbers));
  for (PetscInt i = 0; i < axes * nodes; ++i) numbers[i] = coordinates[i];
  PetscCall(VecRestoreArrayWrite(vector, &numbers));
  PetscCall(MatNullSpaceCreateRigidBody(vector, &modes));
  PetscCall(PetscObjectCompose((PetscObject)pc, MODES, (PetscObject)modes));
  PetscCall(MatNullSpaceDestroy(&modes));
  PetscCall(VecDestroy(&vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode listen_for_coordinates(PC pc) {
  SetCoordinates earlier;
  PetscFunctionBegin;
  PetscCall(PetscObjectQueryFunction((PetscObject)pc, HOOK, &earlier));
  if (earlier == keep_coordinates) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscObjectComposeFunction((PetscObject)pc, EARLIER_HOOK, earlier));
  PetscCall(PetscObjectComposeFunction((PetscObject)pc, HOOK, keep_coordinates));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode find_rigid_body_modes(KSP ksp, MatNullSpace* modes) {
  Mat matrix;
  const Vec* vectors;
  PetscLayout rows, own;
  PetscInt block, axes;
  PetscBool alike;
  PetscFunctionBegin;
  PetscCall(PetscObjectQuery((PetscObject)ksp->pc, MODES, (PetscObject*)modes));
  if (*modes == NULL) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(KSPGetOperators(ksp, NULL, &matrix));
  PetscCall(MatNullSpaceGetVecs(*modes, NULL, NULL, &vectors));
  PetscCall(MatGetBlockSize(matrix, &block));
  PetscCall(VecGetBlockSize(vectors[0], &axes));
  PetscCall(MatGetLayouts(matrix, &rows, NULL));
  PetscCall(VecGetLayout(vectors[0], &own));
  PetscCall(PetscLayoutCompare(rows, own, &alike));
  if (block != axes || !alike) *modes = NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}
