#pragma once

#include <warmsolve.h>

#include "tests/c/check.h"

#define OK(call)                                                                  \
  do {                                                                            \
    if ((call) != WARMSOLVE_OK) {                                                 \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, warmsolve_last_error()); \
      exit(1);                                                                    \
    }                                                                             \
  } while (0)

#define REFUSED(call, code, part)              \
  do {                                         \
    const int status = (call);                 \
    CHECK_HAS(warmsolve_last_error(), (part)); \
    CHECK(status == (code));                   \
  } while (0)

#define INVALID(call, part) REFUSED(call, WARMSOLVE_INVALID_INPUT, part)

#define N 40
#define ENTRIES (3 * N - 2)

extern warmsolve_client* client;
extern warmsolve_options* options;
extern warmsolve_report report;

/* The latest tridiagonal matrix, by rows, from 0. */
extern int32_t offsets[N + 1], rows[ENTRIES], columns[ENTRIES];
extern double values[ENTRIES];
warmsolve_matrix tridiagonal(double lower, double diagonal, double upper);

/* The b for which the solution is `scale` times 1, 2, 3 and so on. */
void make_rhs(double scale, double* b);
int counts_up(const double* x, double scale);

warmsolve_session* upload(const warmsolve_matrix* matrix);
void use(const char* method, const char* pc);
/* These two take `options`, and fill `report`. */
int solve(warmsolve_session* session, const double* b, double* x);
void check_solves(warmsolve_session* session);
