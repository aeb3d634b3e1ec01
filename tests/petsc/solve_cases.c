/* The KSP's settings, its results and its errors. PETSc's own solvers are the reference. */

#include "tests/petsc/fixture.h"

static PetscReal norm_of(Vec vector) {
  PetscReal norm;
  OK(VecNorm(vector, NORM_2, &norm));
  return norm;
}

static PetscReal residual_of(Problem* p) {
  Vec residual;
  OK(KSPBuildResidual(p->ksp, NULL, NULL, &residual));
  const PetscReal norm = norm_of(residual);
  OK(VecDestroy(&residual));
  return norm;
}

static KSPConvergedReason solve_with(Problem* p, const char* options) {
  set_options(p, options);
  OK(KSPSolve(p->ksp, p->b, p->x));
  return reason_of(p);
}

static void tolerances_and_reasons(void) {
  Problem p = begin(stencil(0, 0), "-pc_type jacobi -ksp_warmsolve_method cg");
  PetscReal reported;
  CHECK(solve_with(&p, "-ksp_rtol 1e-3") == KSP_CONVERGED_RTOL);
  OK(KSPGetResidualNorm(p.ksp, &reported));
  CHECK(PetscAbsReal(reported / residual_of(&p) - 1) < 1e-6);
  CHECK(reported <= 1e-3 * norm_of(p.b) && reported > 1e-4 * norm_of(p.b));
  CHECK(solve_with(&p, "-ksp_atol 1") == KSP_CONVERGED_ATOL && residual_of(&p) <= 1 && residual_of(&p) > 0.1);
  CHECK(solve_with(&p, "-ksp_atol 0 -ksp_rtol 1e-30") == KSP_DIVERGED_BREAKDOWN);
  CHECK(solve_with(&p, "-ksp_max_it 4") == KSP_DIVERGED_ITS && iterations_of(&p) == 4);
  CHECK(solve_with(&p, "-ksp_converged_maxits") == KSP_CONVERGED_ITS);
  CHECK(solve_with(&p, "-ksp_converged_maxits 0 -ksp_rtol 0.9 -ksp_norm_type none") == KSP_CONVERGED_ITS);
  CHECK(iterations_of(&p) == 4);
  end(&p);

  p = begin(stencil(-3, 0), "-pc_type none -ksp_warmsolve_method cg");
  CHECK(solve_with(&p, "") == KSP_DIVERGED_INDEFINITE_MAT);
  OK(VecSet(p.b, NAN));
  CHECK(solve_with(&p, "") == KSP_DIVERGED_NANORINF);
  end(&p);
}

static void guesses(void) {
  Problem p = begin(stencil(0, 0), "-pc_type jacobi -ksp_warmsolve_method cg");
  PetscBool nonzero;
  const PetscInt from_zero = check_solves(&p);
  OK(VecSet(p.x, NAN));
  const int zeroings = count_of("VecSet");
  OK(KSPSolve(p.ksp, p.b, p.x));
  CHECK(count_of("VecSet") == zeroings && iterations_of(&p) == from_zero && error_of(&p) < 1e-6);
  OK(KSPGetInitialGuessNonzero(p.ksp, &nonzero));
  CHECK(!nonzero);

  OK(VecCopy(p.b, p.x));
  OK(KSPSolve(p.ksp, p.x, p.x));
  CHECK(error_of(&p) < 1e-6);

  solve_with(&p, "-ksp_initial_guess_nonzero -ksp_rtol 1e-2");
  CHECK(iterations_of(&p) == 0 && error_of(&p) < 1e-6);
  solve_with(&p, "-ksp_converged_use_initial_residual_norm");
  CHECK(iterations_of(&p) > 0);
  end(&p);

  p = begin(stencil(0, 0), "-pc_type jacobi -ksp_warmsolve_guess previous");
  CHECK(check_solves(&p) > 0);
  CHECK(check_solves(&p) == 0);
  OK(VecShift(p.x, 1e-4));
  solve_with(&p, "-ksp_initial_guess_nonzero -ksp_rtol 1e-2 -ksp_converged_use_min_initial_residual_norm");
  CHECK(iterations_of(&p) > 0);
  end(&p);
}

static void transposes(void) {
  Problem p = begin(stencil(0, 0.6), "");
#if defined(PETSC_USE_COMPLEX)
  OK(MatShift(p.matrix, PETSC_i));
#endif
  check_solves(&p);
  OK(MatMultTranspose(p.matrix, p.exact, p.b));
  OK(KSPSolveTranspose(p.ksp, p.b, p.x));
  CHECK(error_of(&p) < 1e-6);
  check_solves(&p);
  CHECK(count_of("WarmsolveUpload") == 1);
  end(&p);
}

static void blocks_of_right_hand_sides(void) {
  for (PetscInt padding = 0; padding < 2; ++padding) {
    Problem p = begin(stencil(0, 0.3), "");
    Mat exact, b, x;
    PetscInt rows;
    PetscReal error;
    OK(VecGetLocalSize(p.x, &rows));
    OK(MatCreateDense(PETSC_COMM_WORLD, rows, PETSC_DECIDE, ROWS, 3, NULL, &exact));
    OK(MatSetRandom(exact, NULL));
    OK(MatMatMult(p.matrix, exact, MAT_INITIAL_MATRIX, PETSC_DEFAULT, &b));
    PetscScalar storage[3 * (ROWS + 1)];
    OK(MatCreateDense(PETSC_COMM_WORLD, rows, PETSC_DECIDE, ROWS, 3, storage, &x));
    OK(MatDenseSetLDA(x, rows + padding));
    OK(KSPMatSolve(p.ksp, b, x));
    OK(MatAXPY(exact, -1, x, SAME_NONZERO_PATTERN));
    OK(MatNorm(exact, NORM_FROBENIUS, &error));
    CHECK(reason_of(&p) > 0 && error < 1e-6 && count_of("KSPSolve") == 0);
    OK(MatDestroy(&exact));
    OK(MatDestroy(&b));
    OK(MatDestroy(&x));
    end(&p);
  }
}

/* The plug-in takes as many iterations as PETSc then does with the same PC, which it must have given back. */
static void compare_with_petsc(PetscReal wind, const char* options, const char* petsc_options) {
  Problem p = begin(stencil(0, wind), options);
  const PetscInt own = check_solves(&p);
  CHECK(count_of("MatLUFactorNum") + count_of("MatCholFctrNum") + count_of("PCApply") == 0);
  set_options(&p, petsc_options);
  if (PetscAbsInt(check_solves(&p) - own) > 1) {
    fprintf(stderr, "%s: %d iterations, and PETSc takes %d\n", options, (int)own, (int)iterations_of(&p));
    exit(1);
  }
  CHECK(count_of("PCApply") > 0);
  CHECK((count_of("MatLUFactorNum") > 0) == (strstr(options, "ilu") != NULL));
  CHECK((count_of("MatCholFctrNum") > 0) == (strstr(options, "icc") != NULL));
  end(&p);
}

static void preconditioners_are_petscs(void) {
  const char* const cg = "-ksp_type cg -ksp_norm_type unpreconditioned";
  const char* const gmres = "-ksp_type gmres -ksp_pc_side right";
  PetscMPIInt ranks;
  compare_with_petsc(0, "-ksp_warmsolve_method cg -pc_type none", cg);
  compare_with_petsc(0.4, "-ksp_warmsolve_method gmres -pc_type jacobi -ksp_gmres_restart 4", gmres);
  OK(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
  if (ranks > 1) return; /* PETSc has these on one rank only. */
  compare_with_petsc(0, "-ksp_warmsolve_method cg -pc_type icc", cg);
  compare_with_petsc(0, "-ksp_warmsolve_method cg -pc_type icc -ksp_norm_type preconditioned",
                     "-ksp_type cg");
  compare_with_petsc(0, "-ksp_warmsolve_method cg -pc_type sor -pc_sor_omega 1.6 -pc_sor_its 3", cg);
  compare_with_petsc(0.4, "-ksp_warmsolve_method gmres -pc_type sor -pc_sor_forward", gmres);
  compare_with_petsc(0.4, "-ksp_warmsolve_method gmres -pc_type ilu -ksp_pc_side left", "-ksp_type gmres");
}

static void a_pc_that_changes_is_never_built(void) {
  Problem p = begin(stencil(0, 0), "-ksp_warmsolve_method cg");
  PC pc;
  OK(KSPGetPC(p.ksp, &pc));
  OK(PCSetType(pc, PCJACOBI));
  const PetscInt jacobi = check_solves(&p);
  OK(PCSetType(pc, PCGAMG));
  CHECK(check_solves(&p) < jacobi / 2);
  set_options(&p, "-pc_type jacobi");
  CHECK(check_solves(&p) == jacobi);
  CHECK(count_of("MatPtAPNumeric") + count_of("MatLUFactorNum") == 0 && count_of("WarmsolveUpload") == 1);
  set_options(&p, "-ksp_type cg -pc_type gamg");
  check_solves(&p);
  CHECK(count_of("MatPtAPNumeric") > 0);
  set_options(&p, "-ksp_type warmsolve");
  check_solves(&p);
  REFUSED(PCApply(pc, p.b, p.x), "cannot be applied");
  end(&p);
}

static PetscErrorCode note_norm(KSP ksp, PetscInt iteration, PetscReal norm, void* norms) {
  (void)ksp;
  ((PetscReal*)norms)[iteration] = norm;
  return 0;
}

static PetscErrorCode build_iterate(KSP ksp, PetscInt iteration, PetscReal norm, void* context) {
  Vec iterate;
  (void)iteration, (void)norm, (void)context;
  return KSPBuildSolution(ksp, NULL, &iterate);
}

static void monitors_and_the_history(void) {
  Problem p = begin(stencil(0, 0), "-pc_type jacobi -ksp_warmsolve_method cg -ksp_max_it 9");
  PetscReal own[10], petscs[10];
  const PetscReal* history;
  PetscInt length;
  OK(KSPMonitorSet(p.ksp, note_norm, own, NULL));
  OK(KSPSetResidualHistory(p.ksp, NULL, 20, PETSC_TRUE));
  solve_with(&p, "");
  OK(KSPGetResidualHistory(p.ksp, &history, &length));
  CHECK(length == 10);
  for (int i = 0; i < 10; ++i) CHECK(history[i] == own[i]);

  OK(KSPMonitorCancel(p.ksp));
  OK(KSPMonitorSet(p.ksp, note_norm, petscs, NULL));
  solve_with(&p, "-ksp_type cg -ksp_norm_type unpreconditioned");
  for (int i = 0; i < 10; ++i) CHECK(PetscAbsReal(own[i] / petscs[i] - 1) < 1e-6);

  set_options(&p, "-ksp_type warmsolve");
  OK(KSPMonitorSet(p.ksp, build_iterate, NULL, NULL));
  REFUSED(KSPSolve(p.ksp, p.b, p.x), "no iterate but the last");
  end(&p);
}

/* Only rank 0 talks to the daemon, yet REFUSED holds on every rank. */
static void errors_reach_every_rank(void) {
  char options[PETSC_MAX_PATH_LEN];
  snprintf(options, sizeof options, "-ksp_warmsolve_server %s.absent", getenv("WARMSOLVE_SERVER"));
  Problem p = begin(stencil(0, 0), options);
  REFUSED(KSPSolve(p.ksp, p.b, p.x), "no daemon answers");
  end(&p);

  p = begin(stencil(0, 0.5), "-ksp_warmsolve_method cg");
  REFUSED(KSPSolve(p.ksp, p.b, p.x), "symmetric");
  OK(PetscOptionsInsertString(NULL, "-ksp_warmsolve_sor_omega 2"));
  REFUSED(KSPSetFromOptions(p.ksp), "sor-omega must be");
  end(&p);
}

/* Block Jacobi makes a sequential KSP for each block. */
static void as_an_inner_solver(void) {
  Problem p = begin(stencil(0, 0.3), "-ksp_type fgmres -pc_type bjacobi -sub_ksp_type warmsolve");
  check_solves(&p);
  CHECK(count_of("WarmsolveUpload") == 1 && count_of("MatLUFactorNum") == 0);
  end(&p);
}

static void a_program_that_sets_its_blocks_solvers(void) {
  Problem p = begin(stencil(0, 0), "");
  PC pc;
  KSP* blocks;
  OK(KSPGetPC(p.ksp, &pc));
  OK(PCSetType(pc, PCBJACOBI));
  OK(KSPSetUp(p.ksp));
  OK(PCBJacobiGetSubKSP(pc, NULL, NULL, &blocks));
  OK(KSPGetPC(blocks[0], &pc));
  OK(PCSetType(pc, PCLU));
  check_solves(&p);
  CHECK(count_of("MatLUFactorNum") == 0);
  end(&p);
}

void run_solve_cases(void) {
  tolerances_and_reasons();
  guesses();
  transposes();
  blocks_of_right_hand_sides();
  preconditioners_are_petscs();
  a_pc_that_changes_is_never_built();
  monitors_and_the_history();
  errors_reach_every_rank();
  as_an_inner_solver();
  a_program_that_sets_its_blocks_solvers();
}
