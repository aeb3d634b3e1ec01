#include "tests/c/fixture.h"

#include <math.h>

warmsolve_client* client;
warmsolve_options* options;
warmsolve_report report = {.struct_size = sizeof report};

int32_t offsets[N + 1], rows[ENTRIES], columns[ENTRIES];
double values[ENTRIES];

warmsolve_matrix tridiagonal(double lower, double diagonal, double upper) {
  int k = 0;
  for (int row = 0; row < N; ++row) {
    for (int column = row > 0 ? row - 1 : 0; column <= row + 1 && column < N; ++column, ++k) {
      rows[k] = row;
      columns[k] = column;
      values[k] = column < row ? lower : column > row ? upper : diagonal;
    }
    offsets[row + 1] = k;
  }
  return (warmsolve_matrix){.struct_size = sizeof(warmsolve_matrix),
                            .rows = N,
                            .columns = N,
                            .entries = ENTRIES,
                            .row_indices = offsets,
                            .column_indices = columns,
                            .values = values};
}

void make_rhs(double scale, double* b) {
  memset(b, 0, N * sizeof *b);
  for (int k = 0; k < ENTRIES; ++k) b[rows[k]] += values[k] * scale * (columns[k] + 1);
}

int counts_up(const double* x, double scale) {
  for (int i = 0; i < N; ++i) {
    if (!(fabs(x[i] - scale * (i + 1)) < 1e-4)) return 0;
  }
  return 1;
}

warmsolve_session* upload(const warmsolve_matrix* matrix) {
  warmsolve_session* session;
  OK(warmsolve_upload(client, matrix, NULL, NULL, &session));
  return session;
}

int solve(warmsolve_session* session, const double* b, double* x) {
  return warmsolve_solve(session, WARMSOLVE_FLOAT64, N, b, x, NULL, options, &report);
}

void check_solves(warmsolve_session* session) {
  double b[N], x[N];
  make_rhs(1, b);
  OK(solve(session, b, x));
  CHECK(report.converged && counts_up(x, 1));
}

void use(const char* method, const char* pc) {
  OK(warmsolve_options_set(options, "method", method));
  OK(warmsolve_options_set(options, "pc", pc));
}
