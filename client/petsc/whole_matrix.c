/* Any assembled matrix as CSR arrays on rank 0. A sequential AIJ matrix lends its own. */

#include "plugin.h"

PetscErrorCode check_matrix(KSP ksp, Mat matrix, PetscBool* has_own_entries) {
  const PetscObject object = (PetscObject)matrix;
  PetscBool of_parts = PETSC_FALSE, assembled, congruent;
  PetscFunctionBegin;
  PetscCall(PetscObjectBaseTypeCompareAny(object, has_own_entries, MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ,
                                          MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ, MATSEQDENSE, MATMPIDENSE,
                                          MATSEQSELL, MATMPISELL, ""));
  if (!*has_own_entries) PetscCall(PetscObjectTypeCompareAny(object, &of_parts, MATNEST, MATIS, ""));
  PetscCheck(*has_own_entries || of_parts, comm_of(ksp), PETSC_ERR_SUP,
             "warmsolve needs a matrix's entries, which one of type %s does not give. To solve with the "
             "preconditioning matrix inside another method, use -ksp_type fgmres -pc_type ksp "
             "-ksp_ksp_type warmsolve",
             object->type_name);
  PetscCall(MatAssembled(matrix, &assembled));
  PetscCheck(assembled, comm_of(ksp), PETSC_ERR_ARG_WRONGSTATE, "warmsolve: the matrix is not assembled");
  PetscCall(MatHasCongruentLayouts(matrix, &congruent));
  PetscCheck(congruent, comm_of(ksp), PETSC_ERR_ARG_SIZ,
             "warmsolve needs a square matrix whose rows and columns are spread alike over the ranks");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode take_sample(Mat matrix, Sample sample) {
  PetscBool aij;
  Mat own;
  MatInfo info;
  const PetscScalar* values;
  PetscFunctionBegin;
  PetscCall(PetscMemzero(sample, sizeof(Sample)));
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)matrix, &aij, MATSEQAIJ, MATMPIAIJ, ""));
  if (!aij) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetDiagonalBlock(matrix, &own));
  PetscCall(MatGetInfo(own, MAT_LOCAL, &info));
  const size_t entries = (size_t)info.nz_used, run = PetscMin(entries, SAMPLE_RUN);
  PetscCall(MatSeqAIJGetArrayRead(own, &values));
  for (size_t k = 0; run > 0 && k < SAMPLE_RUNS; ++k)
    PetscCall(PetscArraycpy(sample[k], values + (entries - run) * k / (SAMPLE_RUNS - 1), run));
  PetscCall(MatSeqAIJRestoreArrayRead(own, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static Mat sequential_of(const WholeMatrix* whole) {
  return whole->gathered != NULL ? whole->gathered[0] : whole->converted;
}

PetscErrorCode get_whole(KSP ksp, Mat matrix, WholeMatrix* whole) {
  PetscBool aij, spread, done;
  PetscFunctionBegin;
  if (whole->converted != NULL) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)matrix, &aij, MATSEQAIJ, MATMPIAIJ, ""));
  if (aij) {
    PetscCall(PetscObjectReference((PetscObject)matrix));
    whole->converted = matrix;
  } else {
    PetscCall(MatConvert(matrix, MATAIJ, MAT_INITIAL_MATRIX, &whole->converted));
  }
  PetscCall(PetscObjectBaseTypeCompare((PetscObject)whole->converted, MATMPIAIJ, &spread));
  if (spread) {
    IS wanted;
    PetscInt rows;
    PetscCall(MatGetSize(matrix, &rows, NULL));
    PetscCall(ISCreateStride(PETSC_COMM_SELF, plugin_of(ksp)->rank == 0 ? rows : 0, 0, 1, &wanted));
    PetscCall(
        MatCreateSubMatrices(whole->converted, 1, &wanted, &wanted, MAT_INITIAL_MATRIX, &whole->gathered));
    PetscCall(ISDestroy(&wanted));
  }
  PetscCall(MatGetRowIJ(sequential_of(whole), 0, PETSC_FALSE, PETSC_FALSE, &whole->rows, &whole->offsets,
                        &whole->columns, &done));
  PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "warmsolve: the matrix does not give its pattern");
  PetscCall(MatSeqAIJGetArrayRead(sequential_of(whole), &whole->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode restore_whole(WholeMatrix* whole) {
  PetscBool done;
  PetscFunctionBegin;
  if (whole->converted == NULL) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatSeqAIJRestoreArrayRead(sequential_of(whole), &whole->values));
  PetscCall(MatRestoreRowIJ(sequential_of(whole), 0, PETSC_FALSE, PETSC_FALSE, &whole->rows, &whole->offsets,
                            &whole->columns, &done));
  if (whole->gathered != NULL) PetscCall(MatDestroySubMatrices(1, &whole->gathered));
  PetscCall(MatDestroy(&whole->converted));
  PetscFunctionReturn(PETSC_SUCCESS);
}
