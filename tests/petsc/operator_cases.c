/* What the plug-in makes of matrices, their changes and what is attached to them. */

#include "tests/petsc/fixture.h"

#define CHECK_SENT(uploads, updates) \
  CHECK(count_of("WarmsolveUpload") == (uploads) && count_of("WarmsolveUpdate") == (updates))

static void replace_matrix(Problem* problem, Mat matrix) {
  OK(MatDestroy(&problem->matrix));
  problem->matrix = matrix;
  OK(KSPSetOperators(problem->ksp, matrix, matrix));
}

static void reuse_new_values_and_new_patterns(void) {
  Problem p = begin(stencil(0, 0), "");
  check_solves(&p);
  OK(KSPSetOperators(p.ksp, p.matrix, p.matrix));
  check_solves(&p);
  CHECK_SENT(1, 0);

  OK(MatScale(p.matrix, 3)); /* With no KSPSetOperators(). */
  check_solves(&p);
  add_entry(p.matrix, ROWS - 1, ROWS - 1, 5);
  check_solves(&p);
  CHECK_SENT(1, 2);
  replace_matrix(&p, stencil(1, 0.5));
  check_solves(&p);
  CHECK_SENT(1, 3);

  add_entry(p.matrix, ROWS - 1, 0, 1);
  check_solves(&p);
  CHECK_SENT(2, 3);
  replace_matrix(&p, stencil(1, 0.5));
  add_entry(p.matrix, ROWS - 1, 1, 1); /* As many entries in each row as before. */
  check_solves(&p);
  CHECK_SENT(3, 3);

  OK(KSPReset(p.ksp));
  OK(KSPSetOperators(p.ksp, p.matrix, p.matrix));
  check_solves(&p);
  CHECK_SENT(4, 3);
  end(&p);
}

/* Jacobi solves a system with a huge diagonal at once, if it is built from that system. */
static void make_diagonal_dominate(Mat matrix) {
  Vec diagonal;
  OK(MatCreateVecs(matrix, &diagonal, NULL));
  OK(VecSetRandom(diagonal, NULL));
  OK(VecShift(diagonal, 0.1));
  OK(VecScale(diagonal, 1e8));
  OK(MatDiagonalSet(matrix, diagonal, INSERT_VALUES));
  OK(VecDestroy(&diagonal));
}

static void values_that_change_under_the_same_state(void) {
  Problem p = begin(stencil(0, 0), "");
  OK(MatSetOption(p.matrix, MAT_NEW_NONZERO_LOCATIONS, PETSC_FALSE));
  OK(MatStoreValues(p.matrix));
  OK(MatShift(p.matrix, 3));
  check_solves(&p);
  OK(MatRetrieveValues(p.matrix));
  check_solves(&p);
  check_solves(&p);
  CHECK_SENT(1, 1);
  end(&p);
}

static void a_reused_preconditioner(void) {
  Problem p =
      begin(stencil(0, 0.2), "-pc_type jacobi -ksp_warmsolve_method gmres -ksp_warmsolve_setup rebuild");
  check_solves(&p);
  OK(KSPSetReusePreconditioner(p.ksp, PETSC_TRUE));
  make_diagonal_dominate(p.matrix);
  CHECK(check_solves(&p) > 10);
  OK(KSPSetReusePreconditioner(p.ksp, PETSC_FALSE));
  OK(MatScale(p.matrix, 2));
  CHECK(check_solves(&p) <= 2);
  end(&p);
}

static void a_preconditioning_matrix(void) {
  Problem p =
      begin(stencil(0, 0.2), "-pc_type jacobi -ksp_warmsolve_method gmres -ksp_warmsolve_setup rebuild");
  Mat second = stencil(0, 0);
  make_diagonal_dominate(p.matrix);
  OK(KSPSetOperators(p.ksp, p.matrix, second));
  CHECK(check_solves(&p) > 10);

  OK(KSPSetReusePreconditioner(p.ksp, PETSC_TRUE));
  OK(MatCopy(p.matrix, second, SAME_NONZERO_PATTERN));
  CHECK(check_solves(&p) > 10);
  CHECK_SENT(1, 0);
  OK(KSPSetReusePreconditioner(p.ksp, PETSC_FALSE));
  CHECK(check_solves(&p) <= 2);
  OK(MatScale(p.matrix, 2));
  check_solves(&p);
  CHECK_SENT(1, 2);

  add_entry(second, 0, ROWS - 1, 1);
  check_solves(&p);
  OK(KSPSetOperators(p.ksp, p.matrix, p.matrix));
  check_solves(&p);
  CHECK_SENT(3, 2);
  OK(MatDestroy(&second));
  end(&p);
}

static void other_formats(void) {
  const MatType types[] = {MATBAIJ, MATSBAIJ, MATDENSE, MATSELL};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(types); ++i) {
    const int upper_half = strcmp(types[i], MATSBAIJ) == 0;
    Mat aij = stencil(1, upper_half ? 0 : 0.3), converted;
#if defined(PETSC_USE_COMPLEX)
    add_entry(aij, 0, ROWS - 1, PETSC_i);
    add_entry(aij, ROWS - 1, 0, -PETSC_i);
#endif
    if (upper_half) OK(MatSetOption(aij, MAT_HERMITIAN, PETSC_TRUE));
    /* PETSc has no complex Hermitian matrices in blocks. */
    if (strcmp(types[i], MATBAIJ) == 0 || (upper_half && !PetscDefined(USE_COMPLEX)))
      OK(MatSetBlockSize(aij, 2));
    OK(MatConvert(aij, types[i], MAT_INITIAL_MATRIX, &converted));
    OK(MatDestroy(&aij));
    Problem p = begin(converted, "-pc_type warmsolve");
    check_solves(&p);
    check_solves(&p);
    OK(MatScale(converted, 2));
    check_solves(&p);
    CHECK_SENT(1, 1);
    end(&p);
  }
}

/* A nest's state does not follow its blocks'. */
static void a_nest_follows_its_blocks(void) {
  Mat blocks[] = {stencil(0, 0), NULL, NULL, stencil(1, 0.3)}, nest;
  OK(MatCreateNest(PETSC_COMM_WORLD, 2, NULL, 2, NULL, blocks, &nest));
  Problem p = begin(nest, "");
  check_solves(&p);
  OK(MatScale(blocks[3], 2));
  check_solves(&p);
  OK(MatDestroy(&blocks[0]));
  OK(MatDestroy(&blocks[3]));
  end(&p);
}

static void a_matrix_of_subdomains(void) {
  Mat aij = stencil(0, 0.3), subdomains;
  OK(MatConvert(aij, MATIS, MAT_INITIAL_MATRIX, &subdomains));
  OK(MatDestroy(&aij));
  Problem p = begin(subdomains, "");
  check_solves(&p);
  OK(MatScale(subdomains, 2));
  check_solves(&p);
  CHECK_SENT(1, 1);
  end(&p);
}

static PetscErrorCode multiply_by_context(Mat shell, Vec x, Vec y) {
  Mat inner;
  OK(MatShellGetContext(shell, &inner));
  return MatMult(inner, x, y);
}

static void a_shell_is_refused_with_advice_that_works(void) {
  Mat inner = stencil(0, 0.3), shell;
  OK(MatCreateShell(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, ROWS, ROWS, inner, &shell));
  OK(MatShellSetOperation(shell, MATOP_MULT, (void (*)(void))multiply_by_context));
  OK(PetscObjectReference((PetscObject)shell));
  Problem p = begin(shell, "");
  REFUSED(KSPSolve(p.ksp, p.b, p.x), "-ksp_type fgmres -pc_type ksp -ksp_ksp_type warmsolve");
  end(&p);

  p = begin(shell, "-ksp_type fgmres -pc_type ksp -ksp_ksp_type warmsolve");
  OK(KSPSetOperators(p.ksp, shell, inner));
  CHECK(check_solves(&p) <= 3);
  CHECK_SENT(1, 0);
  OK(MatDestroy(&inner));
  end(&p);
}

/* The null vector of singular_stencil(1), of length 1. */
static MatNullSpace chessboard(Mat matrix) {
  MatNullSpace space;
  Vec vector;
  PetscInt first, end;
  OK(MatCreateVecs(matrix, &vector, NULL));
  OK(VecGetOwnershipRange(vector, &first, &end));
  for (PetscInt row = first; row < end; ++row)
    OK(VecSetValue(vector, row, ((row + row / SIDE) % 2 ? -1.0 : 1.0) / SIDE, INSERT_VALUES));
  OK(VecAssemblyBegin(vector));
  OK(VecAssemblyEnd(vector));
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_FALSE, 1, &vector, &space));
  OK(VecDestroy(&vector));
  return space;
}

static void null_spaces(void) {
  for (int constant = 0; constant < 2; ++constant) {
    Problem p = begin(singular_stencil(constant ? -1 : 1), "-pc_type jacobi -ksp_rtol 1e-9");
    MatNullSpace space = NULL;
    if (constant) {
      OK(MatShift(p.matrix, 1e-11)); /* Too far from singular for the daemon to find the constant itself. */
      OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &space));
    } else {
      space = chessboard(p.matrix);
    }
    OK(KSPSolve(p.ksp, p.b, p.x));
    OK(MatSetNullSpace(p.matrix, space));
    OK(MatNullSpaceRemove(space, p.exact));
    check_solves(&p);
    check_solves(&p);
    CHECK_SENT(constant ? 1 : 2, 0);

    OK(VecSetRandom(p.b, NULL));
    OK(KSPSolve(p.ksp, p.b, p.x));
    CHECK(reason_of(&p) == KSP_DIVERGED_NULL);
    OK(MatSetTransposeNullSpace(p.matrix, space)); /* Now PETSc makes b consistent. */
    OK(KSPSolve(p.ksp, p.b, p.x));
    CHECK(reason_of(&p) == KSP_CONVERGED_RTOL);
    OK(MatNullSpaceDestroy(&space));
    end(&p);
  }
}

/* The daemon's limit on their number shows that the vectors and the constant all arrive. */
static void a_near_null_space(void) {
  Problem p = begin(stencil(0, 0), "-pc_type gamg");
  MatNullSpace space = chessboard(p.matrix);
  Vec* units;
  check_solves(&p);
  OK(MatSetNearNullSpace(p.matrix, space));
  OK(MatNullSpaceDestroy(&space));
  check_solves(&p);
  check_solves(&p);
  CHECK_SENT(2, 0);

  OK(VecDuplicateVecs(p.x, 8, &units));
  for (PetscInt k = 0; k < 8; ++k) {
    OK(VecSet(units[k], 0));
    OK(VecSetValue(units[k], 2 * k, PetscSqrtReal(0.5), INSERT_VALUES));
    OK(VecSetValue(units[k], 2 * k + 1, -PetscSqrtReal(0.5), INSERT_VALUES));
    OK(VecAssemblyBegin(units[k]));
    OK(VecAssemblyEnd(units[k]));
  }
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 8, units, &space));
  OK(MatSetNearNullSpace(p.matrix, space));
  REFUSED(KSPSolve(p.ksp, p.b, p.x), "9");
  OK(MatNullSpaceDestroy(&space));
  OK(VecDestroyVecs(8, &units));
  end(&p);
}

static void coordinates(void) {
  for (PetscInt block = 1; block <= 2; ++block) {
    Mat matrix = stencil(0, 0);
    PetscInt first, last;
    PetscReal positions[ROWS];
    PC pc;
    OK(MatSetBlockSize(matrix, block));
    OK(MatGetOwnershipRange(matrix, &first, &last));
    for (PetscInt row = first; row < last; ++row)
      positions[row - first] = (PetscReal)(row % 2 ? row : row % SIDE);
    Problem p = begin(matrix, "-pc_type gamg");
    OK(KSPGetPC(p.ksp, &pc));
    check_solves(&p);
    OK(PCSetCoordinates(pc, 2, (last - first) / 2, positions));
    check_solves(&p);
    CHECK_SENT(block, 0); /* They are for displacements, which one unknown a node is not. */
    end(&p);
  }
}

static void the_block_size(void) {
  PetscInt iterations[2];
  for (int blocked = 0; blocked < 2; ++blocked) {
    Mat matrix = stencil(0, 0);
    if (blocked) OK(MatSetBlockSize(matrix, 6));
    Problem p = begin(matrix, "-pc_type pbjacobi -ksp_warmsolve_method cg");
    iterations[blocked] = check_solves(&p);
    set_options(&p, "-ksp_type cg -ksp_norm_type unpreconditioned");
    CHECK(PetscAbsInt(check_solves(&p) - iterations[blocked]) <= 1);
    end(&p);
  }
  CHECK(iterations[1] < iterations[0] - 2);
}

static void values_that_are_not_finite(void) {
  Problem p = begin(stencil(0, 0), "");
  for (int uploaded = 0; uploaded < 2; ++uploaded) {
    add_entry(p.matrix, ROWS - 1, ROWS - 1, INFINITY);
    OK(KSPSolve(p.ksp, p.b, p.x));
    CHECK(reason_of(&p) == KSP_DIVERGED_NANORINF);
    replace_matrix(&p, stencil(0, 0));
    check_solves(&p);
  }
  end(&p);
}

void run_operator_cases(void) {
  reuse_new_values_and_new_patterns();
  values_that_change_under_the_same_state();
  a_reused_preconditioner();
  a_preconditioning_matrix();
  other_formats();
  a_nest_follows_its_blocks();
  a_matrix_of_subdomains();
  a_shell_is_refused_with_advice_that_works();
  null_spaces();
  a_near_null_space();
  coordinates();
  the_block_size();
  values_that_are_not_finite();
}
