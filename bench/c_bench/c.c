/* Through the C interface. WORK is arrays or shared-memory. */

#include <stdlib.h>
#include <string.h>
#include <warmsolve.h>

#include "bench/c_bench/harness.h"

static Run run;
static warmsolve_session* session;
static double *b, *x;

static void require(int status) {
  if (status != WARMSOLVE_OK) fail(warmsolve_last_error());
}

static void solve(void) {
  warmsolve_report report = {.struct_size = sizeof report};
  require(warmsolve_solve(session, WARMSOLVE_FLOAT64, run.rows, b, x, NULL, NULL, &report));
}

static double* new_vector(warmsolve_client* client) {
  void* memory = NULL;
  if (strcmp(run.work, "arrays") == 0) memory = calloc(run.rows, sizeof(double));
  if (strcmp(run.work, "shared-memory") == 0)
    require(warmsolve_allocate(client, run.rows * sizeof(double), &memory));
  if (memory == NULL) fail("no such work, or no memory");
  return memory;
}

int main(int argc, char** argv) {
  warmsolve_client* client;
  run = read_run(argc, argv);
  require(warmsolve_connect(run.address, &client));
  const warmsolve_matrix matrix = {.struct_size = sizeof matrix,
                                   .rows = run.rows,
                                   .columns = run.rows,
                                   .entries = run.offsets[run.rows],
                                   .row_indices = run.offsets,
                                   .column_indices = run.columns,
                                   .values = run.values};
  require(warmsolve_upload(client, &matrix, NULL, NULL, &session));
  b = memcpy(new_vector(client), run.rhs, run.rows * sizeof(double));
  x = new_vector(client);
  time_solves(&run, solve, x);
  require(warmsolve_drop(session));
  warmsolve_disconnect(client);
  return 0;
}
