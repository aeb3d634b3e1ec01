// A client in a process of its own, for the tests that race or kill clients. It finds its daemon as any
// client does, and prints the daemon's pid. Given a session and a path's number, it then solves until it is
// killed.
#include <iostream>

#include "tests/support/served.hpp"

int main(int argc, char** argv) {
  using namespace warmsolve;
  try {
    const Client client;
    std::cout << client.status().pid() << '\n';
    if (argc == 3) {
      const Session session = client.open(argv[1]);
      std::vector<double> x = warmsolve::testing::endless_rhs(session);
      session.solve(x, x,
                    {.options = warmsolve::testing::endless_options(),
                     .path = static_cast<v1::Path>(std::stoi(argv[2]))});
    }
    return 0;
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return error.exit_status();
  }
}
