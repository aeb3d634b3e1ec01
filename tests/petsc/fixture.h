/* What the cases share. They know the plug-in only as a user does, by its name and its options. */
#pragma once

#include <petscksp.h>

#include "tests/c/check.h"

#define OK(call) CHECK((call) == 0)

/* The call must fail on this rank, with a message that has `part`. */
#define REFUSED(call, part)                      \
  do {                                           \
    OK(PetscPushErrorHandler(keep_error, NULL)); \
    CHECK((call) != 0);                          \
    OK(PetscPopErrorHandler());                  \
    CHECK_HAS(kept_error, part);                 \
  } while (0)

extern char kept_error[2048];
PetscErrorCode keep_error(MPI_Comm comm, int line, const char* function, const char* file,
                          PetscErrorCode code, PetscErrorType type, const char* message, void* context);

#define SIDE 12
#define ROWS (SIDE * SIDE)

/* A five-point stencil: 4 + shift in the middle, -1 - wind and -1 + wind to the sides. */
Mat stencil(PetscReal shift, PetscReal wind);
/* The same with Neumann conditions and neighbours of the given sign, so that it has one null vector. */
Mat singular_stencil(PetscReal sign);
void add_entry(Mat matrix, PetscInt row, PetscInt column, PetscScalar value);

/* A KSP and its vectors. b is the matrix times `exact`. */
typedef struct {
  KSP ksp;
  Mat matrix;
  Vec exact;
  Vec b;
  Vec x;
} Problem;

/* Takes over `matrix`. Of type warmsolve with an rtol of 1e-10, unless `options` say otherwise. */
Problem begin(Mat matrix, const char* options);
void end(Problem* problem);
void set_options(Problem* problem, const char* options);
void make_rhs(Problem* problem);
PetscReal error_of(Problem* problem);
PetscInt iterations_of(Problem* problem);
KSPConvergedReason reason_of(Problem* problem);
/* Solves for a new b, checks x, and returns the iterations. */
PetscInt check_solves(Problem* problem);
/* How often PETSc has logged the event since begin(). */
int count_of(const char* event);

void run_operator_cases(void);
void run_solve_cases(void);
