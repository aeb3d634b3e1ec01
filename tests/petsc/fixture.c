#include "tests/petsc/fixture.h"

char kept_error[2048];
static PetscLogStage stage = -1;

PetscErrorCode keep_error(MPI_Comm comm, int line, const char* function, const char* file,
                          PetscErrorCode code, PetscErrorType type, const char* message, void* context) {
  (void)comm, (void)line, (void)function, (void)file, (void)context;
  if (type == PETSC_ERROR_INITIAL) snprintf(kept_error, sizeof kept_error, "%s", message);
  return code;
}

static void assemble(Mat matrix) {
  OK(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
}

/* `diagonal` is NULL for the number of neighbours. */
static Mat on_grid(const PetscReal* diagonal, PetscReal neighbour, PetscReal wind) {
  Mat matrix;
  PetscInt first, end;
  OK(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, ROWS, ROWS, 5, NULL, 5, NULL, &matrix));
  OK(MatSetOption(matrix, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  OK(MatGetOwnershipRange(matrix, &first, &end));
  for (PetscInt row = first; row < end; ++row) {
    const PetscInt columns[] = {row % SIDE > 0 ? row - 1 : -1, row % SIDE < SIDE - 1 ? row + 1 : -1,
                                row - SIDE, row + SIDE < ROWS ? row + SIDE : -1};
    const PetscReal values[] = {neighbour - wind, neighbour + wind, neighbour, neighbour};
    PetscReal neighbours = 0;
    for (int k = 0; k < 4; ++k) {
      if (columns[k] < 0) continue;
      OK(MatSetValue(matrix, row, columns[k], values[k], INSERT_VALUES));
      ++neighbours;
    }
    OK(MatSetValue(matrix, row, row, diagonal != NULL ? *diagonal : neighbours, INSERT_VALUES));
  }
  assemble(matrix);
  return matrix;
}

Mat stencil(PetscReal shift, PetscReal wind) {
  const PetscReal diagonal = 4 + shift;
  return on_grid(&diagonal, -1, wind);
}

Mat singular_stencil(PetscReal sign) {
  return on_grid(NULL, sign, 0);
}

void add_entry(Mat matrix, PetscInt row, PetscInt column, PetscScalar value) {
  PetscInt first, end;
  OK(MatGetOwnershipRange(matrix, &first, &end));
  if (first <= row && row < end) OK(MatSetValue(matrix, row, column, value, ADD_VALUES));
  assemble(matrix);
}

void set_options(Problem* problem, const char* options) {
  OK(PetscOptionsInsertString(NULL, options));
  OK(KSPSetFromOptions(problem->ksp));
}

Problem begin(Mat matrix, const char* options) {
  static int problems;
  Problem problem = {.matrix = matrix};
  PetscInt first, end;
  char name[32];
  snprintf(name, sizeof name, "problem %d", ++problems);
  OK(PetscLogStageRegister(name, &stage));
  OK(PetscLogStagePush(stage));

  OK(MatCreateVecs(matrix, &problem.x, &problem.b));
  OK(VecDuplicate(problem.x, &problem.exact));
  OK(VecGetOwnershipRange(problem.exact, &first, &end));
  for (PetscInt row = first; row < end; ++row)
    OK(VecSetValue(problem.exact, row, 1 + PetscSinReal((PetscReal)(row * row)), INSERT_VALUES));
  OK(VecAssemblyBegin(problem.exact));
  OK(VecAssemblyEnd(problem.exact));
  make_rhs(&problem);

  OK(KSPCreate(PETSC_COMM_WORLD, &problem.ksp));
  OK(KSPSetOperators(problem.ksp, matrix, matrix));
  OK(PetscOptionsClear(NULL));
  OK(PetscOptionsInsertString(NULL, "-ksp_type warmsolve -ksp_rtol 1e-10"));
  set_options(&problem, options);
  return problem;
}

void end(Problem* problem) {
  OK(KSPDestroy(&problem->ksp));
  OK(MatDestroy(&problem->matrix));
  OK(VecDestroy(&problem->exact));
  OK(VecDestroy(&problem->b));
  OK(VecDestroy(&problem->x));
  OK(PetscLogStagePop());
}

void make_rhs(Problem* problem) {
  OK(MatMult(problem->matrix, problem->exact, problem->b));
}

PetscReal error_of(Problem* problem) {
  Vec error;
  PetscReal norm;
  OK(VecDuplicate(problem->x, &error));
  OK(VecWAXPY(error, -1, problem->exact, problem->x));
  OK(VecNorm(error, NORM_2, &norm));
  OK(VecDestroy(&error));
  return norm;
}

PetscInt iterations_of(Problem* problem) {
  PetscInt iterations;
  OK(KSPGetIterationNumber(problem->ksp, &iterations));
  return iterations;
}

KSPConvergedReason reason_of(Problem* problem) {
  KSPConvergedReason reason;
  OK(KSPGetConvergedReason(problem->ksp, &reason));
  return reason;
}

PetscInt check_solves(Problem* problem) {
  make_rhs(problem);
  OK(KSPSolve(problem->ksp, problem->b, problem->x));
  CHECK(reason_of(problem) > 0);
  CHECK(error_of(problem) < 1e-6);
  return iterations_of(problem);
}

int count_of(const char* event) {
  PetscLogEvent id;
  PetscEventPerfInfo info;
  OK(PetscLogEventGetId(event, &id));
  if (id < 0) return 0;
  OK(PetscLogEventGetPerfInfo(stage, id, &info));
  return info.count;
}

/* The command ends the daemon. */
static void solve_around(const char* command) {
  Problem p = begin(stencil(0, 0), "");
  for (int round = 0; round < 3; ++round) {
    FILE* output;
    if (round == 2) OK(MatScale(p.matrix, 2));
    check_solves(&p);
    OK(PetscPOpen(PETSC_COMM_WORLD, NULL, command, "w", &output));
    OK(PetscPClose(PETSC_COMM_WORLD, output));
  }
  end(&p);
}

int main(int argc, char** argv) {
  const char* command = getenv("BETWEEN_SOLVES");
  OK(PetscInitialize(&argc, &argv, NULL, NULL));
  OK(PetscLogDefaultBegin());
  if (command != NULL) {
    solve_around(command);
  } else {
    run_operator_cases();
    run_solve_cases();
  }
  OK(PetscPrintf(PETSC_COMM_WORLD, "passed\n"));
  OK(PetscOptionsClear(NULL));
  return PetscFinalize();
}
