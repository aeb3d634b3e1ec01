/* Times warm solves from C, as client_bench does from C++, and takes its arguments: WORK ADDRESS FOLDER
 * REPEAT. */
#pragma once

#include <stdint.h>

typedef struct {
  const char* work;
  const char* address;
  int repeat;
  int64_t rows;
  int32_t* offsets;
  int32_t* columns;
  double* values;
  double* rhs;
} Run;

_Noreturn void fail(const char* message);

Run read_run(int argc, char** argv);

/* `solve` leaves the solution in `x`. Prints the figures as a JSON object, after checking x. */
void time_solves(const Run* run, void (*solve)(void), const double* x);
